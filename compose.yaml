# LocalStack with the bucket "lake", whose events `deltasync serve` follows. See docs/testing.md.
#
# If your plan has Glue, set LOCALSTACK_IMAGE, LOCALSTACK_AUTH_TOKEN and DELTASYNC_CATALOG=glue, and leave out GLUE=no.
services:
  localstack:
    # Later images ask for LOCALSTACK_AUTH_TOKEN. Glue needs one of those, and a paid plan.
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:4.14.0}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      - LOCALSTACK_AUTH_TOKEN
      - DISABLE_EVENTS=1
      - SQS_ENDPOINT_STRATEGY=dynamic
    configs:
      - source: lake
        target: /etc/localstack/init/ready.d/lake.py
    healthcheck:
      test: awslocal s3api get-bucket-notification-configuration --bucket lake | grep -q deltasync
      interval: 3s
      retries: 40

  deltasync:
    build: .
    command: [serve, "s3://lake", --queue, "http://localstack:4566/000000000000/deltasync", --listen, ":9090"]
    ports:
      - 127.0.0.1:9090:9090
    environment:
      DELTASYNC_CATALOG: ${DELTASYNC_CATALOG:-file}
      AWS_ENDPOINT_URL: http://localstack:4566
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: test
      AWS_SECRET_ACCESS_KEY: test
    stop_grace_period: 30s
    depends_on:
      localstack:
        condition: service_healthy

configs:
  lake:
    content: |
      import boto3

      aws = boto3.Session("test", "test", region_name="us-east-1")
      s3, sqs = (aws.client(name, endpoint_url="http://localhost:4566") for name in ("s3", "sqs"))
      sqs.create_queue(QueueName="deltasync")
      s3.create_bucket(Bucket="lake")
      rule = {"QueueArn": "arn:aws:sqs:us-east-1:000000000000:deltasync", "Events": ["s3:ObjectCreated:*"]}
      rule["Filter"] = {"Key": {"FilterRules": [{"Name": "suffix", "Value": ".json"}]}}
      s3.put_bucket_notification_configuration(Bucket="lake", NotificationConfiguration={"QueueConfigurations": [rule]})
