resource "terraform_data" "network" {
  input = "10.0.0.0/16"
}

resource "terraform_data" "database" {
  input = "db.r6g.2xlarge"
}

resource "terraform_data" "web" {
  count = 2
  input = "m7g.large"
}
