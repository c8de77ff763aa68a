AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: deltasync keeps the Delta tables of existing buckets readable through the Glue catalog.

Parameters:
  Bucket:
    Type: String
    Description: The bucket that holds the tables. It must send its events to EventBridge.
    AllowedPattern: "[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]"
    ConstraintDescription: must be a bucket's name, without s3://
  Prefix:
    Type: String
    Default: ""
    Description: The folder that holds the tables, such as lake/. Empty for the whole bucket.
    # Other characters may be escaped in events, where the rule would not match them.
    AllowedPattern: "([A-Za-z0-9._-]+/)*"
    ConstraintDescription: must end in a slash, and have only letters, digits, dots, hyphens and underscores between its slashes
  # These lists are strings, so that the pattern can refuse an empty item. That would become a grant on every bucket.
  MoreFolders:
    Type: String
    Default: ""
    Description: Further buckets or folders to serve, such as logs/,finance/delta/. Each bucket's events must reach this account's default bus.
    AllowedPattern: "([a-z0-9][a-z0-9.-]{1,61}[a-z0-9]/([A-Za-z0-9._-]+/)*(,[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]/([A-Za-z0-9._-]+/)*){0,11})?"
    # More would not fit in a policy.
    MaxLength: 400
    ConstraintDescription: must be at most 12 of bucket/ or bucket/folder/, in 400 characters, with commas and no spaces between them
  RoleFolders:
    Type: String
    Default: ""
    Description: Like MoreFolders, for those that are reached only through AllowedRoles. The stack's own roles get no grant on them.
    AllowedPattern: "([a-z0-9][a-z0-9.-]{1,61}[a-z0-9]/([A-Za-z0-9._-]+/)*(,[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]/([A-Za-z0-9._-]+/)*)*)?"
    # More would not fit in CommitRule.
    MaxLength: 600
    ConstraintDescription: must be like bucket/ or bucket/folder/, in 600 characters, with commas and no spaces between them
  AllowedRoles:
    Type: String
    Default: ""
    Description: The ARNs of the roles that the config file's rules may assume, with commas between them.
    AllowedPattern: "(arn:[a-z-]+:iam::[0-9]{12}:role/[A-Za-z0-9_+=.@/-]+(,arn:[a-z-]+:iam::[0-9]{12}:role/[A-Za-z0-9_+=.@/-]+)*)?"
    MaxLength: 1000
    ConstraintDescription: must be roles' ARNs, in 1,000 characters, with commas and no spaces between them
  EventAccounts:
    Type: String
    Default: ""
    Description: The other accounts that may forward their buckets' events to this account's default bus, with commas between them.
    AllowedPattern: "([0-9]{12}(,[0-9]{12})*)?"
    ConstraintDescription: must be accounts' 12 digits, with commas and no spaces between them
  CatalogRegions:
    Type: String
    Default: ""
    Description: The other regions whose Glue catalog and Athena rules use without a role, with commas between them.
    AllowedPattern: "([a-z]+(-[a-z]+)+-[0-9]+(,[a-z]+(-[a-z]+)+-[0-9]+)*)?"
    ConstraintDescription: must be like eu-west-1,us-west-2
  Database:
    Type: String
    Default: ""
    Description: The Glue database of every table. Leave it empty if ConfigUrl names the databases.
    AllowedPattern: "[a-z0-9_-]*"
    ConstraintDescription: must have only lower-case letters, digits, underscores and hyphens
  ConfigUrl:
    Type: String
    Default: ""
    Description: A YAML file of settings and rules on S3. Parameters that are not empty override it.
    AllowedPattern: "(s3://[a-z0-9.-]+/[^*?$]+)?"
    ConstraintDescription: must be like s3://bucket/deltasync.yaml
  AllowedDatabases:
    Type: CommaDelimitedList
    Default: default
    Description: If Database is empty, the databases that the function may change, such as sales,raw_*.
    AllowedPattern: "[a-z0-9_*-]+"
    ConstraintDescription: must be lower-case database names, which may have *
  Catalog:
    Type: String
    Default: ""
    Description: Where tables are defined. Empty means glue.
    AllowedValues: ["", glue, athena, file]
  Format:
    Type: String
    Default: ""
    Description: How engines read the tables. Empty means symlink.
    AllowedValues: ["", symlink, native, iceberg]
  Materialize:
    Type: String
    Default: ""
    Description: true lifts the limit of 100 GiB on the files of a table that are served through copies, and false makes no copies. Empty leaves each table as it was last synced.
    AllowedValues: ["", "true", "false"]
  TrustLog:
    Type: String
    Default: ""
    Description: List data files without reading their footers, as archived data needs. Empty leaves each table as it was last synced.
    AllowedValues: ["", "true", "false"]
  Strict:
    Type: String
    Default: ""
    Description: Refuse a table rather than leave out a column. Empty means false.
    AllowedValues: ["", "true", "false"]
  Adopt:
    Type: String
    Default: ""
    Description: Take over catalog tables that someone made for these Delta tables. Empty means false.
    AllowedValues: ["", "true", "false"]
  OnRefusal:
    Type: String
    Default: ""
    Description: What becomes of a table that can no longer be served. Empty means fail, which fails its queries.
    AllowedValues: ["", fail, freeze, withdraw]
  Grace:
    Type: String
    Default: ""
    Description: How long a copy outlives the last manifest that named it. Empty means 1h.
    AllowedPattern: "([0-9]+[smhd])?"
    ConstraintDescription: must be like 30m, 12h or 2d
  CatalogId:
    Type: String
    Default: ""
    Description: The account whose Glue catalog to use, if not this one.
    AllowedPattern: "([0-9]{12})?"
    ConstraintDescription: must be an account's 12 digits
  KmsKeyId:
    Type: String
    Default: ""
    Description: The ARN of the KMS key that encrypts the bucket. The function reads and writes with it.
    AllowedPattern: "(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+)?"
    ConstraintDescription: must be a key's ARN, not an alias or a bare id
  SseS3:
    Type: String
    Default: ""
    Description: Ask for AES256 encryption in every write, as some bucket policies require. Empty means false.
    AllowedValues: ["", "true", "false"]
  BucketOwnerFullControl:
    Type: String
    Default: ""
    Description: Give every write the ACL bucket-owner-full-control, as some bucket policies require. Empty means false.
    AllowedValues: ["", "true", "false"]
  RequesterPays:
    Type: String
    Default: ""
    Description: Accept the charges of a Requester Pays bucket. Empty means false.
    AllowedValues: ["", "true", "false"]
  Workgroup:
    Type: String
    Default: ""
    Description: The Athena workgroup, for the athena catalog. Naming one lets the function use Athena.
    AllowedPattern: "[A-Za-z0-9._-]*"
  OutputLocation:
    Type: String
    Default: ""
    Description: Where Athena writes results, for the athena catalog. Give it even if the workgroup has one, so that the function may write there.
    AllowedPattern: "(s3://[a-z0-9.-]+/([^*?$]+/)?)?"
    ConstraintDescription: must be like s3://bucket/folder/, with the last slash
  SweepSchedule:
    Type: String
    Default: rate(1 hour)
    Description: When to sync the known tables, which makes up for lost events. Empty for never.
  SearchInterval:
    Type: String
    Default: 1d
    Description: How often a sweep also searches every folder for tables that no event announced.
    AllowedPattern: "[1-9][0-9]*[mhd]"
    ConstraintDescription: must be like 6h or 7d
  FullSweepSchedule:
    Type: String
    Default: cron(17 3 ? * SUN *)
    Description: When to compare all that is published with the logs. Empty for never.
  UpkeepSchedule:
    Type: String
    Default: ""
    Description: When a second function optimizes, checkpoints and vacuums the tables whose rules ask for it. It may rewrite and delete their files. Empty for no such function.
  DynamoDbTable:
    Type: String
    Default: ""
    Description: The DynamoDB table that Spark or delta-rs commits through, in this account and region. Optimize then commits through it too.
    AllowedPattern: "([A-Za-z0-9._-]{3,255})?"
    ConstraintDescription: must be a table's name, not its ARN
  UpkeepMemorySize:
    Type: Number
    Default: 2048
    Description: The upkeep function's memory in MB.
    MinValue: 1024
    MaxValue: 10240
  MemorySize:
    Type: Number
    Default: 1024
    Description: The function's memory in MB.
    MinValue: 256
    MaxValue: 10240
  MaximumConcurrency:
    Type: Number
    Default: 10
    Description: How many invocations run at once. Each syncs up to ten tables. As many again may share the copies of large tables.
    MinValue: 2
    MaxValue: 1000
  LogRetentionDays:
    Type: Number
    Default: 30
    Description: How long the function's log is kept.
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic that the alarms notify.
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    ConstraintDescription: must be a topic's ARN
  Dashboard:
    Type: String
    Default: "false"
    Description: Add a CloudWatch dashboard of the tables' health, lag and failures.
    AllowedValues: ["true", "false"]
  ExtraPolicyArn:
    Type: String
    Default: ""
    Description: A managed policy to add to the functions' roles, such as for a second key.
    AllowedPattern: "(arn:[a-z-]+:iam::.+)?"
    ConstraintDescription: must be a managed policy's ARN

Rules:
  OneKindOfEncryption:
    RuleCondition: !Equals [!Ref SseS3, "true"]
    Assertions:
      - Assert: !Equals [!Ref KmsKeyId, ""]
        AssertDescription: Give SseS3 or KmsKeyId, whichever the bucket requires, but not both.
  UpkeepNeedsRules:
    RuleCondition: !Not [!Equals [!Ref UpkeepSchedule, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ConfigUrl, ""]]
        AssertDescription: Only the rules of a config file can ask for upkeep, so UpkeepSchedule needs ConfigUrl.
  RolesNeedRules:
    RuleCondition: !Not [!Equals [!Ref AllowedRoles, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ConfigUrl, ""]]
        AssertDescription: Only a config file can say which tables take which role, so AllowedRoles needs ConfigUrl.
  RoleFoldersNeedRoles:
    RuleCondition: !Not [!Equals [!Ref RoleFolders, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AllowedRoles, ""]]
        AssertDescription: RoleFolders are reached only through a role, so they need AllowedRoles.

Conditions:
  HasMoreFolders: !Not [!Equals [!Ref MoreFolders, ""]]
  HasRoleFolders: !Not [!Equals [!Ref RoleFolders, ""]]
  HasSeveralFolders: !Or [!Condition HasMoreFolders, !Condition HasRoleFolders]
  HasRoles: !Not [!Equals [!Ref AllowedRoles, ""]]
  HasEventAccounts: !Not [!Equals [!Ref EventAccounts, ""]]
  HasCatalogRegions: !Not [!Equals [!Ref CatalogRegions, ""]]
  HasDatabase: !Not [!Equals [!Ref Database, ""]]
  HasConfig: !Not [!Equals [!Ref ConfigUrl, ""]]
  HasCatalogId: !Not [!Equals [!Ref CatalogId, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyId, ""]]
  SetsAcl: !Equals [!Ref BucketOwnerFullControl, "true"]
  HasWorkgroup: !Not [!Equals [!Ref Workgroup, ""]]
  HasOutputLocation: !Not [!Equals [!Ref OutputLocation, ""]]
  HasTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasExtraPolicy: !Not [!Equals [!Ref ExtraPolicyArn, ""]]
  UsesAthena: !Or [!Equals [!Ref Catalog, athena], !Condition HasWorkgroup]
  UsesForeignAthena: !And [!Condition UsesAthena, !Condition HasCatalogId]
  Sweeps: !Not [!Equals [!Ref SweepSchedule, ""]]
  SweepsInFull: !Not [!Equals [!Ref FullSweepSchedule, ""]]
  HasDashboard: !Equals [!Ref Dashboard, "true"]
  HasDynamoDbTable: !Not [!Equals [!Ref DynamoDbTable, ""]]
  HasUpkeep: !Not [!Equals [!Ref UpkeepSchedule, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [arm64]
    # Long work goes on in messages that the function sends itself. Lambda would
    # drop the 16th of such a chain; the function ends one after a day.
    RecursiveLoop: Allow
    LoggingConfig:
      LogGroup: !Ref LogGroup
    Environment:
      Variables:
        DELTASYNC_DATABASE: !Ref Database
        DELTASYNC_CONFIG: !Ref ConfigUrl
        DELTASYNC_CATALOG: !Ref Catalog
        DELTASYNC_FORMAT: !Ref Format
        DELTASYNC_MATERIALIZE: !Ref Materialize
        DELTASYNC_TRUST_LOG: !Ref TrustLog
        DELTASYNC_STRICT: !Ref Strict
        DELTASYNC_ADOPT: !Ref Adopt
        DELTASYNC_ON_REFUSAL: !Ref OnRefusal
        DELTASYNC_GRACE: !Ref Grace
        DELTASYNC_CATALOG_ID: !Ref CatalogId
        DELTASYNC_KMS_KEY_ID: !Ref KmsKeyId
        DELTASYNC_SSE_S3: !Ref SseS3
        DELTASYNC_BUCKET_OWNER_FULL_CONTROL: !Ref BucketOwnerFullControl
        DELTASYNC_REQUESTER_PAYS: !Ref RequesterPays
        DELTASYNC_WORKGROUP: !Ref Workgroup
        DELTASYNC_OUTPUT_LOCATION: !Ref OutputLocation
        DELTASYNC_DYNAMODB_TABLE: !Ref DynamoDbTable
        DELTASYNC_SWEEP_URL: !Sub s3://${Bucket}/${Prefix}
        DELTASYNC_MORE_FOLDERS: !If [HasRoleFolders, !Sub "${MoreFolders},${RoleFolders}", !Ref MoreFolders]
        DELTASYNC_WORKERS: !Ref MaximumConcurrency
        DELTASYNC_SHARE_QUEUE: !GetAtt ShareQueue.Arn

Resources:
  CommitRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Commits to Delta tables
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        # A version has 20 digits, of which the first is always 0. All buckets share
        # one rule, since a bus allows only 30 that have wildcards.
        detail: !If
          - HasSeveralFolders
          - $or:
              - bucket:
                  name: [!Ref Bucket]
                object:
                  key:
                    - wildcard: !Sub ${Prefix}*/_delta_log/0*.json
                    - wildcard: !Sub ${Prefix}_delta_log/0*.json
              # CloudFormation cannot cut each item of a list short. So logs/,finance/delta/ becomes
              # logs, finance and some names like _/delta, which no bucket can have. An empty
              # list becomes _. The function skips the commits outside the folders.
              - bucket:
                  name: !Split [",", !Join [",_/", !Split ["/", !Sub "${MoreFolders}_,${RoleFolders}_"]]]
                object:
                  key:
                    - wildcard: "*/_delta_log/0*.json"
                    - wildcard: _delta_log/0*.json
          - bucket:
              name: [!Ref Bucket]
            object:
              key:
                - wildcard: !Sub ${Prefix}*/_delta_log/0*.json
                - wildcard: !Sub ${Prefix}_delta_log/0*.json
      Targets:
        - Id: Queue
          Arn: !GetAtt Queue.Arn

  ForwardedEventsPolicy:
    Type: AWS::Events::EventBusPolicy
    Condition: HasEventAccounts
    Properties:
      # The stack's name may be too long for an id.
      StatementId: !Sub
        - deltasync-${Id}
        - Id: !Select [2, !Split ["/", !Ref AWS::StackId]]
      Statement:
        Effect: Allow
        Principal:
          AWS: !Split [",", !Ref EventAccounts]
        Action: events:PutEvents
        Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
        Condition:
          ForAllValues:StringEquals:
            events:source: aws.s3
            events:detail-type: Object Created

  SweepRule:
    Type: AWS::Events::Rule
    Condition: Sweeps
    Properties:
      Description: Finds commits whose events were lost, and checks the health of the Delta tables
      ScheduleExpression: !Ref SweepSchedule
      Targets:
        - Id: Queue
          Arn: !GetAtt Queue.Arn
          Input: !Sub '{"deltasync": "sweep", "all": true, "searchEvery": "${SearchInterval}", "thenCheck": true}'

  FullSweepRule:
    Type: AWS::Events::Rule
    Condition: SweepsInFull
    Properties:
      Description: Mends manifests and catalog tables that something else has changed
      ScheduleExpression: !Ref FullSweepSchedule
      Targets:
        - Id: Queue
          Arn: !GetAtt Queue.Arn
          Input: '{"deltasync": "sweep", "all": true, "full": true}'

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # Six times the function's timeout. Only a crash waits this long: the function
      # sets its own delays.
      VisibilityTimeout: 1800
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 8

  # A share of a table's copies takes a whole invocation, and so would hold up commits in the other queue.
  ShareQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 1800
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 8

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt CommitRule.Arn
                  - !If [Sweeps, !GetAtt SweepRule.Arn, !Ref AWS::NoValue]
                  - !If [SweepsInFull, !GetAtt FullSweepRule.Arn, !Ref AWS::NoValue]

  SyncFunction:
    Type: AWS::Serverless::Function
    DependsOn: PublishPolicy
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Publishes Delta tables to the Glue catalog
      CodeUri: .
      Handler: bootstrap
      MemorySize: !Ref MemorySize
      Timeout: 300
      Role: !GetAtt SyncRole.Arn
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref MaximumConcurrency
        Shares:
          Type: SQS
          Properties:
            Queue: !GetAtt ShareQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref MaximumConcurrency

  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  SyncRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: !If [HasExtraPolicy, [!Ref ExtraPolicyArn], !Ref AWS::NoValue]
      Policies:
        - PolicyName: deltasync
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Queue
                Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ChangeMessageVisibility
                  - sqs:SendMessage
                Resource: [!GetAtt Queue.Arn, !GetAtt ShareQueue.Arn]

  # What it takes to publish a table, which upkeep does too after it has changed one.
  # It allows no write to a table's data or log.
  PublishPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: publish
      Roles:
        - !Ref SyncRole
        - !If [HasUpkeep, !Ref UpkeepRole, !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # S3 says that an object is missing, rather than 403, only to those who may
          # list the bucket. It is not known to count a grant on a prefix.
          - Sid: List
            Effect: Allow
            Action: [s3:ListBucket, s3:ListBucketMultipartUploads]
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}
          # That takes in data files, whose footers every sync judges.
          - Sid: ReadTables
            Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}*
          - Sid: WriteOwnFolders
            Effect: Allow
            Action:
              - s3:PutObject
              - s3:DeleteObject
              - s3:AbortMultipartUpload
              - !If [SetsAcl, s3:PutObjectAcl, !Ref AWS::NoValue]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}*/_symlink_format_manifest/*
              - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}*/_deltasync/*
              - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}_symlink_format_manifest/*
              - !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}_deltasync/*
          # A sync narrows its sessions to the same folders, by a session policy.
          - !If
            - HasRoles
            - Sid: AssumeRoles
              Effect: Allow
              Action: sts:AssumeRole
              Resource: !Split [",", !Ref AllowedRoles]
            - !Ref AWS::NoValue
          - Sid: Catalog
            Effect: Allow
            Action:
              - glue:CreateDatabase
              - glue:GetTable
              - glue:GetTables
              - glue:CreateTable
              - glue:UpdateTable
              - glue:GetPartitionIndexes
              - glue:GetPartitions
              # An Iceberg table gets disabled optimizers, so that it inherits none.
              - glue:GetTableOptimizer
              - glue:CreateTableOptimizer
              - glue:UpdateTableOptimizer
              # Each batch call goes with the action on one of its entries.
              - glue:BatchGetPartition
              - glue:GetPartition
              - glue:BatchCreatePartition
              - glue:CreatePartition
              - glue:BatchUpdatePartition
              - glue:UpdatePartition
              - glue:BatchDeletePartition
              - glue:DeletePartition
              # Only Athena's DDL has to drop a table to change it.
              - !If [UsesAthena, glue:DeleteTable, !Ref AWS::NoValue]
            # CloudFormation cannot map over a list, so the names are joined into ARNs and
            # split again. The separator cannot name the account; the catalog's ARN,
            # which Glue checks on every call, does.
            Resource: !Split
              - ","
              - !Sub
                - "arn:${AWS::Partition}:glue:*:${Account}:catalog,\
                  arn:${AWS::Partition}:glue:*:*:database/${Databases},\
                  arn:${AWS::Partition}:glue:*:*:table/${Tables}/*"
                - Account: !If [HasCatalogId, !Ref CatalogId, !Ref AWS::AccountId]
                  Databases: !If
                    - HasDatabase
                    - !Ref Database
                    - !Join [",arn:*:glue:*:*:database/", !Ref AllowedDatabases]
                  Tables: !If
                    - HasDatabase
                    - !Ref Database
                    - !Join ["/*,arn:*:glue:*:*:table/", !Ref AllowedDatabases]
            Condition:
              StringEquals:
                aws:RequestedRegion: !Split
                  - ","
                  - !If [HasCatalogRegions, !Sub "${AWS::Region},${CatalogRegions}", !Ref AWS::Region]
          - Sid: Log
            Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt LogGroup.Arn
          - !If
            - HasConfig
            - Sid: ReadConfig
              Effect: Allow
              Action: s3:GetObject
              Resource: !Sub
                - arn:${AWS::Partition}:s3:::${Path}
                - Path: !Join ["", !Split ["s3://", !Ref ConfigUrl]]
            - !Ref AWS::NoValue
          - !If
            - HasKey
            - Sid: Key
              Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyId
              Condition:
                StringLike:
                  kms:ViaService: s3.*.amazonaws.com
            - !Ref AWS::NoValue
          - !If
            - UsesAthena
            - Sid: Athena
              Effect: Allow
              Action: [athena:StartQueryExecution, athena:GetQueryExecution, athena:StopQueryExecution]
              Resource: !Sub
                - arn:${AWS::Partition}:athena:*:${AWS::AccountId}:workgroup/${Name}
                - Name: !If [HasWorkgroup, !Ref Workgroup, primary]
              Condition:
                StringEquals:
                  aws:RequestedRegion: !Split
                    - ","
                    - !If [HasCatalogRegions, !Sub "${AWS::Region},${CatalogRegions}", !Ref AWS::Region]
            - !Ref AWS::NoValue
          - !If
            - UsesAthena
            - Sid: AthenaFindsDatabases
              Effect: Allow
              Action: [glue:GetDatabase, glue:GetDatabases]
              Resource: "*"
            - !Ref AWS::NoValue
          - !If
            - UsesForeignAthena
            - Sid: FindDataSource
              Effect: Allow
              Action: [athena:ListDataCatalogs, athena:GetDataCatalog]
              Resource: "*"
            - !Ref AWS::NoValue
          - !If
            - HasOutputLocation
            - Sid: FindResults
              Effect: Allow
              Action: [s3:GetBucketLocation, s3:ListBucket]
              Resource: !Sub
                - arn:${AWS::Partition}:s3:::${Name}
                - Name: !Select [2, !Split ["/", !Sub "${OutputLocation}//"]]
            - !Ref AWS::NoValue
          - !If
            - HasOutputLocation
            - Sid: WriteResults
              Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload, s3:ListMultipartUploadParts]
              Resource: !Sub
                - arn:${AWS::Partition}:s3:::${Path}*
                - Path: !Join ["", !Split ["s3://", !Ref OutputLocation]]
            - !Ref AWS::NoValue

  # PublishPolicy's three statements on S3, for MoreFolders. A managed policy does not count
  # towards the 10,240 characters of a role's inline ones.
  MoreFoldersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasMoreFolders
    Properties:
      Roles:
        - !Ref SyncRole
        - !If [HasUpkeep, !Ref UpkeepRole, !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # The buckets' names are found as in CommitRule.
          - Sid: List
            Effect: Allow
            Action: [s3:ListBucket, s3:ListBucketMultipartUploads]
            Resource: !Split
              - ","
              - !Sub
                - arn:${AWS::Partition}:s3:::${Names}
                - Names: !Join [",arn:*:s3:::", !Split [",", !Join [",_/", !Split ["/", !Ref MoreFolders]]]]
          - Sid: ReadTables
            Effect: Allow
            Action: s3:GetObject
            Resource: !Split
              - ","
              - !Sub
                - arn:${AWS::Partition}:s3:::${Folders}*
                - Folders: !Join ["*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]
          - Sid: WriteOwnFolders
            Effect: Allow
            Action:
              - s3:PutObject
              - s3:DeleteObject
              - s3:AbortMultipartUpload
              - !If [SetsAcl, s3:PutObjectAcl, !Ref AWS::NoValue]
            Resource: !Split
              - ","
              - !Sub
                - "arn:${AWS::Partition}:s3:::${Manifests}*/_symlink_format_manifest/*,\
                  arn:${AWS::Partition}:s3:::${Own}*/_deltasync/*,\
                  arn:${AWS::Partition}:s3:::${TopManifests}_symlink_format_manifest/*,\
                  arn:${AWS::Partition}:s3:::${TopOwn}_deltasync/*"
                - Manifests: !Join ["*/_symlink_format_manifest/*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]
                  Own: !Join ["*/_deltasync/*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]
                  TopManifests: !Join ["_symlink_format_manifest/*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]
                  TopOwn: !Join ["_deltasync/*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]

  UpkeepRule:
    Type: AWS::Events::Rule
    Condition: HasUpkeep
    Properties:
      Description: Starts the upkeep of the Delta tables whose rules ask for it
      ScheduleExpression: !Ref UpkeepSchedule
      Targets:
        - Id: Queue
          Arn: !GetAtt UpkeepQueue.Arn
          Input: !Sub '{"deltasync": "sweep", "all": true, "searchEvery": "${SearchInterval}"}'

  UpkeepQueue:
    Type: AWS::SQS::Queue
    Condition: HasUpkeep
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 5400
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 8

  UpkeepQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasUpkeep
    Properties:
      Queues: [!Ref UpkeepQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action: sqs:SendMessage
            Resource: !GetAtt UpkeepQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: !GetAtt UpkeepRule.Arn

  UpkeepFunction:
    Type: AWS::Serverless::Function
    Condition: HasUpkeep
    DependsOn: PublishPolicy
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: Optimizes, checkpoints and vacuums Delta tables
      CodeUri: .
      # The same program as SyncFunction, which goes by this name.
      Handler: upkeep
      MemorySize: !Ref UpkeepMemorySize
      # Sorting spills to disk. This is the most that Lambda has.
      EphemeralStorage:
        Size: 10240
      Timeout: 900
      Role: !GetAtt UpkeepRole.Arn
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt UpkeepQueue.Arn
            # Each piece of work has all the time and memory of an invocation.
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref MaximumConcurrency

  UpkeepRole:
    Type: AWS::IAM::Role
    Condition: HasUpkeep
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: !If [HasExtraPolicy, [!Ref ExtraPolicyArn], !Ref AWS::NoValue]
      Policies:
        - PolicyName: deltasync
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # It cannot delete an object's versions, so a versioned bucket can undo all of this.
              - Sid: ChangeTables
                Effect: Allow
                Action:
                  - s3:PutObject
                  - s3:DeleteObject
                  - s3:AbortMultipartUpload
                  - !If [SetsAcl, s3:PutObjectAcl, !Ref AWS::NoValue]
                Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/${Prefix}*
              - !If
                - HasMoreFolders
                - Sid: ChangeMoreTables
                  Effect: Allow
                  Action:
                    - s3:PutObject
                    - s3:DeleteObject
                    - s3:AbortMultipartUpload
                    - !If [SetsAcl, s3:PutObjectAcl, !Ref AWS::NoValue]
                  Resource: !Split
                    - ","
                    - !Sub
                      - arn:${AWS::Partition}:s3:::${Folders}*
                      - Folders: !Join ["*,arn:*:s3:::", !Split [",", !Ref MoreFolders]]
                - !Ref AWS::NoValue
              - !If
                - HasDynamoDbTable
                - Sid: Commit
                  Effect: Allow
                  Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                  Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${DynamoDbTable}
                - !Ref AWS::NoValue
              # A shallow clone may be published in any database, and its marker says whose files it reads.
              - Sid: FindClones
                Effect: Allow
                Action: [glue:GetDatabases, glue:GetTables]
                Resource:
                  - !Sub
                    - arn:${AWS::Partition}:glue:*:${Account}:catalog
                    - Account: !If [HasCatalogId, !Ref CatalogId, !Ref AWS::AccountId]
                  - !Sub arn:${AWS::Partition}:glue:*:*:database/*
                  - !Sub arn:${AWS::Partition}:glue:*:*:table/*
                Condition:
                  StringEquals:
                    aws:RequestedRegion: !Split
                      - ","
                      - !If [HasCatalogRegions, !Sub "${AWS::Region},${CatalogRegions}", !Ref AWS::Region]
              - Sid: Queue
                Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ChangeMessageVisibility
                  - sqs:SendMessage
                Resource: !GetAtt UpkeepQueue.Arn

  UpkeepRefusalAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasUpkeep
    Properties:
      AlarmDescription: Upkeep that a rule asks for was refused in the last day. The log has the cause and the remedy.
      Namespace: deltasync
      MetricName: Refusals
      Dimensions: [{Name: FunctionName, Value: !Ref UpkeepFunction}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 24
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message failed eight times. Find its error in the log, mend the cause, and redrive the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  QueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message has waited over 20 minutes. The function is throttled, crashing or short of concurrency.
      Metrics:
        - Id: oldest
          Expression: MAX([FILL(tasks, 0), FILL(shares, 0)])
        - Id: tasks
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt Queue.QueueName}]
            Stat: Maximum
            Period: 300
        - Id: shares
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt ShareQueue.QueueName}]
            Stat: Maximum
            Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  RefusalAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A table is refused, so queries see an old version of it or none. The log has the cause and the remedy.
      Namespace: deltasync
      MetricName: Refusals
      Dimensions: [{Name: FunctionName, Value: !Ref SyncFunction}]
      Statistic: Sum
      # Each sweep counts a refused table again, so 75 minutes hold the alarm until it is served.
      Period: 300
      EvaluationPeriods: 15
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  FailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Something has failed in two hours running. Look for level ERROR in the log.
      Namespace: deltasync
      MetricName: Failures
      Dimensions: [{Name: FunctionName, Value: !Ref SyncFunction}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  UnhealthyAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Sweeps
    Properties:
      AlarmDescription: A table has a problem that the last sweep did not mend. Run deltasync status --recursive --check, or look for "unhealthy" in the log.
      Namespace: deltasync
      MetricName: UnhealthyTables
      Dimensions: [{Name: FunctionName, Value: !Ref SyncFunction}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # The alarm keeps its state from one check to the next, whatever the schedule.
      TreatMissingData: ignore
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # No events is no fault in a lake that nobody writes to, so it also takes a commit that a sweep found.
  EventsStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Sweeps
    Properties:
      AlarmDescription: Commits are being made, but their events do not arrive. Check that the bucket still sends events to EventBridge.
      Metrics:
        - Id: stopped
          # One bucket's events say nothing of another's.
          Expression: !If [HasSeveralFolders, "FILL(missed, 0)", "IF(FILL(events, 0) == 0, FILL(missed, 0), 0)"]
        - !If
          - HasSeveralFolders
          - !Ref AWS::NoValue
          - Id: events
            ReturnData: false
            MetricStat:
              Metric:
                Namespace: deltasync
                MetricName: Events
                Dimensions: [{Name: FunctionName, Value: !Ref SyncFunction}]
              Stat: Sum
              Period: 3600
        - Id: missed
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: deltasync
              MetricName: MissedEvents
              Dimensions: [{Name: FunctionName, Value: !Ref SyncFunction}]
            Stat: Sum
            Period: 3600
      EvaluationPeriods: 2
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  Overview:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      # Dashboards are global, and stacks are not.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub
        - |
          {"start": "-P1D", "widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Tables", "region": "${AWS::Region}", "stat": "Maximum", "period": 3600, "metrics": [
            ["deltasync", "HealthyTables", "FunctionName", "${SyncFunction}"],
            ["deltasync", "UnhealthyTables", "FunctionName", "${SyncFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Seconds from commit to published", "region": "${AWS::Region}", "stat": "p50", "period": 300, "metrics": [
            ["deltasync", "Lag", "FunctionName", "${SyncFunction}"],
            ["deltasync", "Lag", "FunctionName", "${SyncFunction}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Events", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
            ["deltasync", "Events", "FunctionName", "${SyncFunction}"],
            ["deltasync", "MissedEvents", "FunctionName", "${SyncFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Refusals and failures", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
            ["deltasync", "Refusals", "FunctionName", "${SyncFunction}"],
            ["deltasync", "Failures", "FunctionName", "${SyncFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SyncFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Milliseconds a sync", "region": "${AWS::Region}", "stat": "p50", "period": 300, "metrics": [
            ["deltasync", "Duration", "FunctionName", "${SyncFunction}"],
            ["deltasync", "Duration", "FunctionName", "${SyncFunction}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waiting and dead messages", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${Queue.QueueName}"],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${ShareQueue.QueueName}"],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"]]}},
          {"type": "log", "width": 24, "height": 8, "properties": {
            "title": "Unhealthy tables", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${LogGroup}' | filter msg = 'unhealthy' | stats latest(time) as seen, latest(error) as problem by location, cause"}}
          ${Upkeep}]}
        - Upkeep: !If
            - HasUpkeep
            - !Sub |
              ,
              {"type": "metric", "width": 24, "height": 6, "properties": {
                "title": "Upkeep", "region": "${AWS::Region}", "stat": "Sum", "period": 3600, "metrics": [
                ["deltasync", "FilesCompacted", "FunctionName", "${UpkeepFunction}"],
                ["deltasync", "Refusals", "FunctionName", "${UpkeepFunction}"],
                ["deltasync", "Failures", "FunctionName", "${UpkeepFunction}"],
                ["deltasync", "BytesFreed", "FunctionName", "${UpkeepFunction}", {"yAxis": "right"}]]}}
            - ""

Outputs:
  QueueUrl:
    Description: Takes sweep, sync and check tasks.
    Value: !Ref Queue
  QueueArn:
    Description: The target for further sources of events.
    Value: !GetAtt Queue.Arn
  DeadLetterQueueArn:
    Description: Holds the messages that kept failing.
    Value: !GetAtt DeadLetterQueue.Arn
  RoleArn:
    Description: The principal for bucket, key, Glue and Lake Formation grants.
    Value: !GetAtt SyncRole.Arn
  FunctionName:
    Description: The dimension of the metrics.
    Value: !Ref SyncFunction
  LogGroupName:
    Description: Has one line for each sync.
    Value: !Ref LogGroup
  UpkeepQueueUrl:
    Condition: HasUpkeep
    Description: Takes sweep and upkeep tasks.
    Value: !Ref UpkeepQueue
  UpkeepRoleArn:
    Condition: HasUpkeep
    Description: The upkeep function's principal, which needs the same grants as RoleArn.
    Value: !GetAtt UpkeepRole.Arn
