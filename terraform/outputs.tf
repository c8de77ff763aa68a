output "outputs" {
  description = "The outputs of template.yaml by name, such as QueueUrl and RoleArn."
  value       = aws_cloudformation_stack.this.outputs
}

output "code_bucket" {
  description = "The bucket that holds the zip and the template, for any policy that your account requires."
  value       = aws_s3_bucket.code.bucket
}
