# Name at least one source, then: systemctl enable --now tfblackbox
# After a change:                 systemctl reload tfblackbox
# Every setting is in /usr/share/doc/tfblackbox/configuration.md.

# source "/home/runner/work" {
#   exclude = ["vendor"]
# }

# AWS variables go in /etc/tfblackbox/environment.
# source "s3://acme-terraform" {
#   region = "eu-west-1"
# }

# webhook "chat" {
#   url_file = "slack-url"
#   format   = "slack"
# }

# /healthz and /metrics, on 127.0.0.1:9847.
# health {}
