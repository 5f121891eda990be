package snapshot

// Job is the command, and the CI job around it, that `run` saw write a snapshot.
// It holds no secret.
type Job struct {
	Command string `json:"command"` // such as "terraform apply", without its arguments
	Destroy bool   `json:"destroy,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Actor   string `json:"actor,omitempty"`
	URL     string `json:"url,omitempty"`
}
