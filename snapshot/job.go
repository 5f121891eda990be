package snapshot

import (
	"fmt"
	"strings"
)

// Job is the command, and the CI job around it, that `run` saw write a snapshot.
// It holds no secret.
type Job struct {
	Command string `json:"command"` // such as "terraform apply", without its arguments
	Destroy bool   `json:"destroy,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Actor   string `json:"actor,omitempty"`
	URL     string `json:"url,omitempty"`
}

// Links returns the commit and the job's page, as far as they are known. j may be nil.
func (j *Job) Links() string {
	switch {
	case j == nil:
		return ""
	case j.Commit == "":
		return j.URL
	default:
		return strings.TrimSpace(fmt.Sprintf("commit %.12s %s", j.Commit, j.URL))
	}
}
