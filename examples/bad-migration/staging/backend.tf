terraform {
  backend "local" {
    path = "../prod/terraform.tfstate" # pasted from the wrong place
  }
}
