package capture

// Ping returns once a job has made its way through the queue and the archive's
// write lock, as a version would.
func (r *Recorder) Ping() { r.flush() }
