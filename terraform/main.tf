# Deploys template.yaml, which stays the one definition of the stack. docs/deploy.md describes how to use this module.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

locals {
  lambda_zip = coalesce(var.lambda_zip, "${path.module}/../lambda_arm64.zip")

  # In place of sam build, two more parameters name the zip. The template is edited as text, because yamldecode
  # cannot read tags such as !Ref.
  with_code_parameters = replace(
    file("${path.module}/../template.yaml"),
    "/(?m)^Parameters:/",
    "Parameters:\n  CodeBucket: {Type: String}\n  CodeKey: {Type: String}",
  )
  template = replace(local.with_code_parameters, "CodeUri: .", "CodeUri: {Bucket: !Ref CodeBucket, Key: !Ref CodeKey}")

  # A new zip or template gets a new folder, and so a new CodeKey. The provider reads parameters back, as it does not
  # template_url, so the next plan also repeats an update that CloudFormation rolled back.
  zip_hash = fileexists(local.lambda_zip) ? filesha256(local.lambda_zip) : ""
  folder   = sha256("${local.zip_hash}${local.template}")
}

# Lambda takes code only from its own region, where this bucket is sure to be.
resource "aws_s3_bucket" "code" {
  bucket_prefix = "deltasync-code-"
  tags          = var.tags
}

resource "aws_s3_object" "zip" {
  bucket = aws_s3_bucket.code.bucket
  key    = "${local.folder}/lambda_arm64.zip"
  source = local.lambda_zip

  lifecycle {
    # A rollback needs the old zip, so that goes only after the stack's update.
    create_before_destroy = true

    precondition {
      condition     = fileexists(local.lambda_zip)
      error_message = "There is no ${local.lambda_zip}. Take this module from a release's Terraform archive, or set lambda_zip to the Lambda zip that make dist builds."
    }
  }
}

# The template goes through S3, since template_body may have only 51,200 bytes.
resource "aws_s3_object" "template" {
  bucket  = aws_s3_bucket.code.bucket
  key     = "${local.folder}/template.yaml"
  content = local.template
}

resource "aws_cloudformation_stack" "this" {
  name         = var.name
  template_url = "https://${aws_s3_bucket.code.bucket_regional_domain_name}/${aws_s3_object.template.key}"
  parameters   = merge(var.parameters, { CodeBucket = aws_s3_object.zip.bucket, CodeKey = aws_s3_object.zip.key })
  # The provider makes no change set, and without one a Transform needs CAPABILITY_AUTO_EXPAND.
  capabilities = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
  iam_role_arn = var.cloudformation_role_arn
  tags         = var.tags
}

resource "aws_s3_bucket_notification" "eventbridge" {
  for_each    = var.replace_notifications_of
  bucket      = each.value
  eventbridge = true
}
