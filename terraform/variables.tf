variable "parameters" {
  description = "The parameters of template.yaml, such as { Bucket = \"lake\" }. One that is left out has its default."
  type        = map(string)

  validation {
    condition     = contains(keys(var.parameters), "Bucket")
    error_message = "The parameters need Bucket, the name of the bucket that holds the tables."
  }
}

variable "name" {
  description = "The stack's name."
  type        = string
  default     = "deltasync"
}

variable "replace_notifications_of" {
  description = <<-EOT
    The buckets whose events to send to EventBridge. aws_s3_bucket_notification REPLACES ALL of a bucket's
    notifications, and destroying it leaves none. For a bucket that has others, set eventbridge = true where you
    manage those.
  EOT
  type        = set(string)
  default     = []
}

variable "lambda_zip" {
  description = "The path of a release's Lambda zip. By default, the one that came in this module's archive."
  type        = string
  default     = null
}

variable "cloudformation_role_arn" {
  description = "A role with which CloudFormation makes the stack, in place of your own credentials."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the stack, its resources, and the bucket that holds its code."
  type        = map(string)
  default     = {}
}
