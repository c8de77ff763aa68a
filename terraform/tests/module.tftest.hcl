# e2e/test_terraform.py runs these in the release's archive, and checks the template that the first run uploads.

mock_provider "aws" {
  mock_resource "aws_s3_bucket" {
    defaults = { bucket = "code", bucket_regional_domain_name = "code.example" }
  }
  mock_resource "aws_cloudformation_stack" {
    defaults = { outputs = { QueueUrl = "queue" } }
  }
}

variables {
  parameters = { Bucket = "lake", MemorySize = 2048 }
}

run "defaults" {
  assert {
    condition     = length(aws_s3_bucket_notification.eventbridge) == 0
    error_message = "A bucket's notifications must change only if that is asked for."
  }
  assert {
    condition = aws_cloudformation_stack.this.parameters == tomap({
      Bucket = "lake", MemorySize = "2048", CodeBucket = "code", CodeKey = aws_s3_object.zip.key
    })
    error_message = "The stack must get the given parameters and the zip's place, and no others."
  }
  assert {
    condition     = aws_cloudformation_stack.this.template_url == "https://code.example/${aws_s3_object.template.key}"
    error_message = "The stack must be made from the uploaded template."
  }
  assert {
    condition     = output.outputs["QueueUrl"] == "queue"
    error_message = "The stack's outputs must pass through."
  }
}

run "events" {
  variables {
    replace_notifications_of = ["lake"]
  }
  assert {
    condition     = [for each in aws_s3_bucket_notification.eventbridge : each.bucket if each.eventbridge] == ["lake"]
    error_message = "The named bucket must send its events to EventBridge."
  }
}

run "new_zip" {
  variables {
    lambda_zip = "main.tf" # Any other bytes will do.
  }
}

run "missing_zip" {
  command = plan
  variables {
    lambda_zip = "missing.zip"
  }
  expect_failures = [aws_s3_object.zip]
}

run "missing_bucket" {
  command = plan
  variables {
    parameters = { Database = "analytics" }
  }
  expect_failures = [var.parameters]
}
