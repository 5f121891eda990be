-- +goose Up
-- docs/archive.md explains this format. Times are Unix nanoseconds.

CREATE TABLE archive (
  host      TEXT NOT NULL, -- the machine that created it
  id        TEXT NOT NULL DEFAULT (lower(hex(randomblob(4)))), -- tells it from others there
  key_check BLOB NOT NULL, -- tells a wrong key from damage
  seal      BLOB NOT NULL  -- vouches for the journal's last entry
) STRICT;

CREATE TABLE journal (
  seq    INTEGER PRIMARY KEY,
  at     INTEGER NOT NULL,
  event  TEXT NOT NULL, -- JSON; empty for a snapshot, whose row is the entry
  hash   BLOB NOT NULL
) STRICT;
CREATE INDEX events ON journal (event ->> 'state', event ->> 'action', at) WHERE event != '';

CREATE TABLE states (
  id    INTEGER PRIMARY KEY,
  name  TEXT NOT NULL,
  store TEXT NOT NULL,
  tip   INTEGER, -- the snapshot that the next one is encoded against
  UNIQUE (name, store)
) STRICT;

CREATE TABLE snapshots (
  seq       INTEGER PRIMARY KEY REFERENCES journal,
  id        INTEGER NOT NULL, -- shared by the copies of one snapshot from several origins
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
  unlocked  INTEGER NOT NULL, -- it was seen to be written without a lock
  origin    TEXT NOT NULL,    -- who says so; empty if this archive read it
  -- The rest says how the content is stored, and is not part of the journal.
  base        INTEGER,          -- NULL for a full copy
  depth       INTEGER NOT NULL, -- deltas since the last full copy
  replay      INTEGER NOT NULL, -- bytes that those deltas decode to
  novel       INTEGER NOT NULL, -- bytes that its own chunks decode to
  first_chunk INTEGER NOT NULL,
  chunks      INTEGER NOT NULL,
  removed     TEXT NOT NULL DEFAULT '', -- the action that took its content away
  warrant     BLOB                      -- vouches for that
) STRICT;
CREATE INDEX ids ON snapshots (id);
CREATE INDEX pulled ON snapshots (state) WHERE origin != '';
CREATE INDEX removed ON snapshots (state, sha256) WHERE removed != '';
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
  created   INTEGER NOT NULL, -- by its holder's clock
  origin    TEXT NOT NULL,    -- as for a snapshot
  edition   INTEGER NOT NULL, -- rises with each change that a mirror should have; zero if pulled
  PRIMARY KEY (state, origin, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX lock_editions ON locks (edition);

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

-- What was seen of plans, backend caches and configuration, without any secret.
CREATE TABLE observations (
  id     INTEGER PRIMARY KEY,
  store  TEXT NOT NULL,
  name   TEXT NOT NULL,
  aspect TEXT NOT NULL,
  dir    TEXT NOT NULL,
  topic  TEXT NOT NULL,
  since  INTEGER NOT NULL,
  until  INTEGER NOT NULL, -- zero while it holds
  sealed BLOB NOT NULL,
  origin  TEXT NOT NULL,   -- as for a snapshot
  edition INTEGER NOT NULL -- as for a lock
) STRICT;

CREATE INDEX observation_editions ON observations (edition);
CREATE INDEX observations_of ON observations (name, since);
CREATE INDEX observations_in ON observations (dir);
CREATE INDEX observations_on ON observations (topic) WHERE topic != '';

-- How much of the archive each mirror has.
CREATE TABLE cursors (
  target       TEXT PRIMARY KEY,
  stream       TEXT NOT NULL,
  packs        INTEGER NOT NULL,
  journal      INTEGER NOT NULL,
  locks        INTEGER NOT NULL,
  observations INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The packs that were pushed or pulled, and the snapshots in each.
CREATE TABLE packs (
  id     INTEGER PRIMARY KEY,
  mirror TEXT NOT NULL,
  name   TEXT NOT NULL,
  whole  INTEGER NOT NULL, -- the archive has taken in all of it
  UNIQUE (mirror, name)
) STRICT;

CREATE TABLE packed (
  snapshot INTEGER NOT NULL, -- its id
  pack     INTEGER NOT NULL REFERENCES packs,
  PRIMARY KEY (snapshot, pack)
) STRICT, WITHOUT ROWID;

-- The keys of the fingerprints in pulled observations.
CREATE TABLE origins (
  name   TEXT PRIMARY KEY,
  sealed BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- Alerts that a webhook has not taken yet. It is known by its name, never its URL.
CREATE TABLE alerts (
  seq      INTEGER PRIMARY KEY,
  webhook  TEXT NOT NULL,
  finding  TEXT NOT NULL,
  queued   INTEGER NOT NULL,
  put_back INTEGER NOT NULL DEFAULT 0,
  sealed   BLOB NOT NULL
) STRICT;

CREATE INDEX alerts_in_turn ON alerts (webhook, put_back);
CREATE INDEX alerts_about ON alerts (webhook, finding);

-- The findings that each webhook has been told of.
CREATE TABLE told (
  webhook TEXT NOT NULL,
  finding TEXT NOT NULL,
  sealed  BLOB, -- the finding, until the webhook is told of its end
  PRIMARY KEY (webhook, finding)
) STRICT;

-- The sources whose past each webhook has had a summary of.
CREATE TABLE summarised (
  webhook TEXT NOT NULL,
  store   TEXT NOT NULL,
  name    TEXT NOT NULL,
  PRIMARY KEY (webhook, store, name)
) STRICT, WITHOUT ROWID;

-- The tables below are derived from those above, and can be made again.

CREATE TABLE dossiers (
  state   INTEGER PRIMARY KEY REFERENCES states,
  edition INTEGER NOT NULL,
  sieve   BLOB, -- sealed; rules the state out of a search
  sealed  BLOB NOT NULL
) STRICT;

-- The objects that each state has ever held, by keyed hash.
CREATE TABLE objects (
  state INTEGER NOT NULL,
  key   INTEGER NOT NULL,
  held  INTEGER NOT NULL, -- how many times it does now
  PRIMARY KEY (state, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX holders ON objects (key);

CREATE TABLE findings (
  id       TEXT NOT NULL UNIQUE,
  kind     TEXT NOT NULL, -- with store and name, the subject that it was derived for
  store    TEXT NOT NULL,
  name     TEXT NOT NULL,
  rule     TEXT NOT NULL,
  severity INTEGER NOT NULL,
  open     INTEGER NOT NULL,
  secret   TEXT NOT NULL,
  spurious INTEGER NOT NULL, -- the rules raise it only because snapshots were removed
  sealed   BLOB NOT NULL
) STRICT;

CREATE INDEX findings_of ON findings (name);

-- The subjects whose findings are out of date.
CREATE TABLE due (
  kind    TEXT NOT NULL,
  store   TEXT NOT NULL,
  name    TEXT NOT NULL,
  at      INTEGER NOT NULL,
  changed INTEGER NOT NULL,
  removal INTEGER NOT NULL DEFAULT 0, -- it is due only because snapshots were removed
  marks   INTEGER NOT NULL DEFAULT (random() >> 1),
  PRIMARY KEY (kind, store, name)
) STRICT, WITHOUT ROWID;

-- Inserting into this view makes a subject due.
CREATE VIEW changes AS SELECT kind, store, name FROM due WHERE changed;

-- +goose StatementBegin
CREATE TRIGGER change INSTEAD OF INSERT ON changes BEGIN
  INSERT INTO due (kind, store, name, at, changed) VALUES (new.kind, new.store, new.name, 0, 1)
  ON CONFLICT DO UPDATE SET at = 0, changed = 1, removal = 0, marks = marks + 1;
END;

CREATE TRIGGER snapshot_added AFTER INSERT ON snapshots BEGIN
  INSERT INTO changes SELECT 'state', store, name FROM states WHERE id = new.state;
END;

CREATE TRIGGER event_logged AFTER INSERT ON journal WHEN new.event != '' AND new.event ->> 'action' IN ('restore', 'run') BEGIN
  INSERT INTO changes SELECT 'state', store, name FROM states WHERE new.event ->> 'state' IN (name, store || ':' || name);
END;

CREATE TRIGGER lock_added AFTER INSERT ON locks BEGIN
  INSERT INTO changes SELECT 'state', store, name FROM states WHERE id = new.state;
END;

CREATE TRIGGER lock_ended AFTER UPDATE ON locks WHEN new.status != old.status BEGIN
  INSERT INTO changes SELECT 'state', store, name FROM states WHERE id = new.state;
END;

CREATE TRIGGER observation_added AFTER INSERT ON observations BEGIN
  INSERT INTO changes SELECT 'dir', new.store, new.dir WHERE new.dir != '' UNION SELECT 'state', new.store, new.name WHERE new.dir = '';
END;

CREATE TRIGGER observation_ended AFTER UPDATE ON observations BEGIN
  INSERT INTO changes SELECT 'dir', new.store, new.dir WHERE new.dir != '' UNION SELECT 'state', new.store, new.name WHERE new.dir = '';
END;

CREATE TRIGGER source_added AFTER INSERT ON sources BEGIN
  INSERT INTO changes VALUES ('source', new.store, new.name);
END;

CREATE TRIGGER source_changed AFTER UPDATE ON sources WHEN new.problems != old.problems OR old.succeeded = 0 BEGIN
  INSERT INTO changes VALUES ('source', new.store, new.name);
END;

CREATE TRIGGER source_dropped AFTER DELETE ON sources BEGIN
  INSERT INTO changes VALUES ('source', old.store, old.name);
END;
-- +goose StatementEnd
