resource "terraform_data" "sandbox" {
  input = "t4g.small"
}
