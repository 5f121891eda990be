-- +goose Up
-- docs/archive.md explains this format. Times are Unix nanoseconds.

CREATE TABLE archive (
  host      TEXT NOT NULL, -- the machine that created it
  key_check BLOB NOT NULL, -- tells a wrong key from damage
  seal      BLOB NOT NULL  -- vouches for the journal's last entry
) STRICT;

CREATE TABLE journal (
  seq    INTEGER PRIMARY KEY,
  at     INTEGER NOT NULL,
  event  TEXT NOT NULL, -- JSON; empty for a snapshot, whose row is the entry
  hash   BLOB NOT NULL
) STRICT;
CREATE INDEX events ON journal (event ->> 'state', event ->> 'action') WHERE event != '';

CREATE TABLE states (
  id    INTEGER PRIMARY KEY,
  name  TEXT NOT NULL,
  store TEXT NOT NULL,
  tip   INTEGER, -- the snapshot that the next one is encoded against
  UNIQUE (name, store)
) STRICT;

CREATE TABLE snapshots (
  seq       INTEGER PRIMARY KEY REFERENCES journal,
  id        INTEGER NOT NULL UNIQUE,
  state     INTEGER NOT NULL REFERENCES states,
  written   INTEGER NOT NULL, -- with tie, its place in the history
  tie       INTEGER NOT NULL,
  version   TEXT NOT NULL,    -- the backend's id for it
  via       TEXT NOT NULL,
  sha256    BLOB NOT NULL,
  size      INTEGER NOT NULL,
  format    TEXT NOT NULL,
  defect    TEXT NOT NULL,
  serial    INTEGER NOT NULL,
  lineage   TEXT NOT NULL,
  tool      TEXT NOT NULL,
  instances INTEGER NOT NULL,
  managed   INTEGER NOT NULL,
  -- The rest says how the content is stored, and is not part of the journal.
  base        INTEGER,          -- NULL for a full copy
  depth       INTEGER NOT NULL, -- deltas since the last full copy
  replay      INTEGER NOT NULL, -- bytes that those deltas decode to
  novel       INTEGER NOT NULL, -- bytes that its own chunks decode to
  first_chunk INTEGER NOT NULL,
  chunks      INTEGER NOT NULL
) STRICT;
CREATE INDEX history ON snapshots (state, written, tie);

CREATE TABLE chunks (
  id     INTEGER PRIMARY KEY,
  sealed BLOB NOT NULL
) STRICT;

CREATE TABLE locks (
  state     INTEGER NOT NULL REFERENCES states,
  key       TEXT NOT NULL,
  kind      TEXT NOT NULL,
  acquired  INTEGER NOT NULL,
  until     INTEGER NOT NULL, -- the last moment at which it may have been held
  status    TEXT NOT NULL,
  malformed INTEGER NOT NULL,
  id        TEXT NOT NULL,
  operation TEXT NOT NULL,
  who       TEXT NOT NULL,
  tool      TEXT NOT NULL,
  PRIMARY KEY (state, key)
) STRICT, WITHOUT ROWID;

-- What a listing showed when a name was last read, so that it is not read again.
CREATE TABLE stamps (
  store TEXT NOT NULL,
  name  TEXT NOT NULL,
  stamp TEXT NOT NULL,
  PRIMARY KEY (store, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE sources (
  store     TEXT NOT NULL,
  name      TEXT NOT NULL,
  attempted INTEGER NOT NULL,
  succeeded INTEGER NOT NULL,
  problems  TEXT NOT NULL, -- JSON
  PRIMARY KEY (store, name)
) STRICT, WITHOUT ROWID;
