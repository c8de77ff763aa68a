# Publishes the Delta tables under s3://lake/delta/ in the Glue database analytics.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

# The bucket's region.
provider "aws" {
  region = "us-east-1"
}

module "deltasync" {
  source = "../"

  parameters = {
    Bucket   = "lake"
    Prefix   = "delta/"
    Database = "analytics"
  }

  # The bucket must send its events to EventBridge. This turns that on, and REMOVES ALL ITS OTHER NOTIFICATIONS.
  # replace_notifications_of = ["lake"]
}

output "queue_url" {
  description = "Takes the sweep that publishes the existing tables."
  value       = module.deltasync.outputs["QueueUrl"]
}

output "role_arn" {
  description = "The principal for bucket, key and Lake Formation grants."
  value       = module.deltasync.outputs["RoleArn"]
}
