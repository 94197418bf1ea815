AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Weir, a serverless rate limiter on DynamoDB

Parameters:
  DefaultRate:
    Type: String
    Default: 0.5/s
    AllowedPattern: '[0-9]+(\.[0-9]{1,3})?/[0-9]*(ms|s|min|h|day|week)'
    ConstraintDescription: must be AMOUNT/PERIOD, such as 0.5/s, 60/min, 1000/h, 5/day or 10/30s
    Description: Refill rate in the namespace "default" until it is given a policy.
  DefaultCapacity:
    Type: Number
    Default: 10
    MinValue: 1
    Description: Largest burst in the namespace "default" until it is given a policy.
  OnUnavailable:
    Type: String
    Default: block
    AllowedValues: [block, allow]
    Description: The answer when DynamoDB is down and no policy has been read yet.
  DeadlineMs:
    Type: Number
    Default: 1000
    MinValue: 50
    MaxValue: 9000 # below AcquireFunction's timeout
    Description: The longest that one decision may take, in milliseconds.
  JwtIssuer:
    Type: String
    Default: ""
    AllowedPattern: "(https://.+)?"
    ConstraintDescription: must be empty or an https URL
    Description: With JwtAudience, opens /me/acquire and /me/check to end users who hold a token from this issuer.
  JwtAudience:
    Type: String
    Default: ""
    Description: The audiences that an end user's token may name, separated by commas.
  AllowAnonymous:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Opens /me/acquire and /me/check to anyone, limited by IP address.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the functions' logs are kept.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    ConstraintDescription: must be empty or an SNS topic's ARN
    Description: An SNS topic that is told when an alarm goes off.
  WarmWriteUnits:
    Type: String
    Default: ""
    AllowedPattern: "([4-9][0-9]{3}|[1-9][0-9]{4,})?"
    ConstraintDescription: must be empty or a whole number from 4000, which is what a new table takes
    Description: Write units a second that the table is made ready for. AWS bills each rise once, and never lowers it.

Rules:
  IssuerNeedsAudience:
    RuleCondition: !Not [!Equals [!Ref JwtIssuer, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref JwtAudience, ""]]
        AssertDescription: JwtIssuer needs JwtAudience
      # A gateway authorizer cannot be optional.
      - Assert: !Equals [!Ref AllowAnonymous, "false"]
        AssertDescription: Give either JwtIssuer or AllowAnonymous, not both
  AudienceNeedsIssuer:
    RuleCondition: !Not [!Equals [!Ref JwtAudience, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref JwtIssuer, ""]]
        AssertDescription: JwtAudience needs JwtIssuer

Conditions:
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasWarmWrites: !Not [!Equals [!Ref WarmWriteUnits, ""]]
  HasJwt: !Not [!Equals [!Ref JwtIssuer, ""]]
  HasEndUsers: !Or [!Condition HasJwt, !Equals [!Ref AllowAnonymous, "true"]]

# Each function is built from its own package. Built from the root, it would take on the CLI's SDK features.
Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: 256
    LoggingConfig: {LogGroup: !Ref Logs}
    Environment:
      Variables:
        WEIR_TABLE: !Ref Table
        WEIR_STACK: !Ref AWS::StackName
        WEIR_DEFAULT_RATE: !Ref DefaultRate
        WEIR_DEFAULT_CAPACITY: !Ref DefaultCapacity
        WEIR_ON_UNAVAILABLE: !Ref OnUnavailable
        WEIR_DEADLINE_MS: !Ref DeadlineMs

Resources:
  # ---- The table

  # A test compares these properties with the table that `weir dev` creates: keep them literal.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: list, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: list
          KeySchema:
            - {AttributeName: list, KeyType: HASH}
            - {AttributeName: sk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      # The index needs none: no decision writes to it.
      WarmThroughput: !If [HasWarmWrites, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]

  # ---- The API. These are plain gateway resources because SAM's HttpApi cannot make an authorizer conditional.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties: {Name: !Ref AWS::StackName, ProtocolType: HTTP}
  Stage:
    Type: AWS::ApiGatewayV2::Stage
    Properties: {ApiId: !Ref Api, StageName: $default, AutoDeploy: true}

  AcquireRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/acquire", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  CheckRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/check", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  SettleRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/settle", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  ReleaseRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/release", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  RenewRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/renew", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  RecordRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/record", Target: !Sub "integrations/${ToAcquire}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  PutPolicyRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "PUT /v1/{namespace}/policy", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  GetPolicyRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/policy", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  UsageRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/usage", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  BucketRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/bucket", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  BalancesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/balances", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  GetEntityRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/entity", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  PutEntityRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "PUT /v1/{namespace}/entity", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  PatchEntityRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "PATCH /v1/{namespace}/entity", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  DeleteEntityRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "DELETE /v1/{namespace}/entity", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  EntitiesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/entities", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  BlockRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/block", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  UnblockRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/unblock", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  BlocksRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/blocks", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  ResetRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/reset", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  TopUpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/top-up", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  AuditRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/audit", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  RefusalsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/refusals", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  AlertsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /v1/{namespace}/alerts", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  RotateKeyRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "POST /v1/{namespace}/rotate-key", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  NamespacesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /namespaces", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  HealthRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /healthz", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}
  OpenApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {RouteKey: "GET /openapi.json", Target: !Sub "integrations/${ToAdmin}", ApiId: !Ref Api, AuthorizationType: AWS_IAM}

  # The two routes without IAM. They exist only on request.
  EndUserRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasEndUsers
    Properties:
      RouteKey: POST /v1/{namespace}/me/acquire
      Target: !Sub integrations/${ToAcquire}
      ApiId: !Ref Api
      AuthorizationType: !If [HasJwt, JWT, NONE]
      AuthorizerId: !If [HasJwt, !Ref EndUserAuthorizer, !Ref AWS::NoValue]
  EndUserCheckRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasEndUsers
    Properties:
      RouteKey: POST /v1/{namespace}/me/check
      Target: !Sub integrations/${ToAcquire}
      ApiId: !Ref Api
      AuthorizationType: !If [HasJwt, JWT, NONE]
      AuthorizerId: !If [HasJwt, !Ref EndUserAuthorizer, !Ref AWS::NoValue]
  EndUserAuthorizer:
    Type: AWS::ApiGatewayV2::Authorizer
    Condition: HasJwt
    Properties:
      ApiId: !Ref Api
      Name: end-users
      AuthorizerType: JWT
      IdentitySource: [$request.header.Authorization]
      JwtConfiguration: {Issuer: !Ref JwtIssuer, Audience: !Split [",", !Ref JwtAudience]}

  # ---- Deciding. Every partition key starts with its item's kind, and the roles are cut along those prefixes.

  AcquireFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: weir-acquire}}
    Properties:
      Description: Weir's decisions
      CodeUri: functions/acquire
      Timeout: 10
      # Otherwise Lambda itself logs three lines for every request.
      LoggingConfig: {LogGroup: !Ref Logs, LogFormat: JSON, ApplicationLogLevel: INFO, SystemLogLevel: WARN}
      Role: !GetAtt AcquireRole.Arn
  ToAcquire:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt AcquireFunction.Arn
      PayloadFormatVersion: "2.0"
  AcquirePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AcquireFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*
  AcquireRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: table
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["policy#*", "entity#*", "bucket#*", "marker#*", "keys#*"]
              - Effect: Allow
                Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["bucket#*", "marker#*", "keys#*"]
              - Effect: Allow
                Action: dynamodb:UpdateItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["refusals#*"]

  # ---- Administering

  AdminFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: weir-admin}}
    Properties:
      Description: Weir's policy and usage routes
      CodeUri: functions/admin
      Timeout: 29 # the gateway gives up at 30
      MemorySize: 512
      Role: !GetAtt AdminRole.Arn
  ToAdmin:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt AdminFunction.Arn
      PayloadFormatVersion: "2.0"
  AdminPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AdminFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*
  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: table
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/list
              - Effect: Allow
                Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["policy#*", "revision#*", "entity#*", "audit#*", "bucket#*", "marker#*", "keys#*"]

  # ---- Counting usage from the stream

  AggregatorFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: weir-aggregator}}
    Properties:
      Description: Weir's usage and metrics, from the table's stream
      CodeUri: functions/aggregator
      Timeout: 60
      Role: !GetAtt AggregatorRole.Arn
  BucketChanges:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref AggregatorFunction
      EventSourceArn: !GetAtt Table.StreamArn
      StartingPosition: TRIM_HORIZON # LATEST loses records while the mapping is created or updated
      BatchSize: 500
      MaximumBatchingWindowInSeconds: 2
      FilterCriteria: # or the aggregator's own usage writes would invoke it
        Filters: [{Pattern: '{"dynamodb": {"Keys": {"sk": {"S": ["bucket"]}}}}'}]
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      # A record that is given up needs `weir repair-usage`, so retry for 23 of the stream's 24 hours.
      MaximumRecordAgeInSeconds: 82800
      MetricsConfig: {Metrics: [EventCount]} # for FailedRecordsAlarm
      DestinationConfig:
        OnFailure: {Destination: !GetAtt FailedRecords.Arn}
  AggregatorRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: table
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["policy#*", "entity#*", "bucket#*", "usage#*", "alert#*", "erased#*"]
              - Effect: Allow
                Action: [dynamodb:UpdateItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["bucket#*", "usage#*", "alert#*"]
              # To take back what it wrote while an erasure ran.
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["usage#*", "alert#*"]
        - PolicyName: stream
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:DescribeStream, dynamodb:GetShardIterator, dynamodb:GetRecords]
                Resource: !GetAtt Table.StreamArn
              - Effect: Allow
                Action: dynamodb:ListStreams # takes no resource
                Resource: "*"
              - Effect: Allow
                Action: [s3:ListBucket, s3:PutObject]
                Resource: [!GetAtt FailedRecords.Arn, !Sub "${FailedRecords.Arn}/*"]
                Condition:
                  StringEquals: {s3:ResourceAccount: !Ref AWS::AccountId}
        - PolicyName: alerts
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals:
                    events:source: [weir]
                    events:detail-type: [Limit Threshold Crossed]
  # S3 receives the records themselves; a queue would get only their sequence numbers.
  FailedRecords:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Status: Enabled, ExpirationInDays: 400}] # as long as usage is kept

  # ---- Grants for callers. A * also matches slashes, so each POST route is spelt out to its end.

  DecidePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Asks Weir for decisions, in every namespace
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/acquire
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/check
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/settle
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/renew
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/record
  ReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reads Weir's policies, balances, usage and audit, in every namespace
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*/check
  AdminPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Calls every route of Weir's, in every namespace
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/*
  # The same rights as AcquireRole; a test compares them.
  LibraryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Decides in the caller's own process, straight on Weir's table
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["policy#*", "entity#*", "bucket#*", "marker#*", "keys#*"]
          - Effect: Allow
            Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["bucket#*", "marker#*", "keys#*"]
          - Effect: Allow
            Action: dynamodb:UpdateItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["refusals#*"]
  # The rights of AdminRole and AcquireRole together, and a look at this stack; a test compares them.
  ServePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Runs weir serve on Weir's table
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub ${Table.Arn}/index/list
          - Effect: Allow
            Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["policy#*", "revision#*", "entity#*", "audit#*", "bucket#*", "marker#*", "keys#*"]
          - Effect: Allow
            Action: dynamodb:UpdateItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["refusals#*"]
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
  # For a person's commands, never for a function: it can scan.
  MaintainPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Exports, imports, erases and deletes in Weir's table
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:Scan, dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub ${Table.Arn}/index/list
          - Effect: Allow
            Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*

  # ---- Watching

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /weir/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays
  WriteLogs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt Logs.Arn}]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region} # one account's regions share these names
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Decisions", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["Weir", "Admitted", "Stack", "${AWS::StackName}"],
              ["Weir", "Refused", "Stack", "${AWS::StackName}"],
              ["Weir", "Degraded", "Stack", "${AWS::StackName}"],
              ["Weir", "Unavailable", "Stack", "${AWS::StackName}"],
              ["Weir", "Errors", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Requests counted", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["Weir", "Requests", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Consumed, by resource and unit", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              [{"id": "consumed", "expression": "SEARCH('{Weir,Stack,Resource,Unit} MetricName=\"Consumed\" Stack=\"${AWS::StackName}\"', 'Sum', 60)"}]]}},
          {"type": "log", "width": 8, "height": 6, "properties": {
            "title": "Most refused", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter event = 'refused' | stats sum(refusals) as total by namespace, entity, resource | sort total desc | limit 20"}},
          {"type": "log", "width": 8, "height": 6, "properties": {
            "title": "Top consumers of requests", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter event = 'consumed' and unit = 'requests' | stats sum(amount) as total by namespace, entity, resource | sort total desc | limit 20"}},
          {"type": "log", "width": 8, "height": 6, "properties": {
            "title": "Top consumers of other units", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter event = 'consumed' and unit != 'requests' | stats sum(amount) as total by namespace, entity, resource, unit | sort total desc | limit 20"}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Spend, by priced unit", "region": "${AWS::Region}", "period": 3600, "stat": "Sum", "metrics": [
              [{"id": "spent", "expression": "SEARCH('{Weir,Stack,Unit} MetricName=\"Spent\" Stack=\"${AWS::StackName}\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Admitted, but a shadow limit would have refused", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["Weir", "Shadowed", "Stack", "${AWS::StackName}"]]}},
          {"type": "log", "width": 8, "height": 6, "properties": {
            "title": "Most shadowed", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter event = 'shadowed' | stats sum(refusals) as total by namespace, entity, resource | sort total desc | limit 20"}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Most shards of a busy bucket", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["Weir", "Shards", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "API calls (4xx includes refusals)", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Latency (ms)", "region": "${AWS::Region}", "period": 60, "stat": "p99", "metrics": [
              ["AWS/ApiGateway", "Latency", "ApiId", "${Api}", {"label": "API p50", "stat": "p50"}],
              ["AWS/ApiGateway", "Latency", "ApiId", "${Api}", {"label": "API p99"}],
              ["Weir", "Latency", "Stack", "${AWS::StackName}", {"label": "decision p50", "stat": "p50"}],
              ["Weir", "Latency", "Stack", "${AWS::StackName}", {"label": "decision p99"}],
              ["AWS/DynamoDB", "SuccessfulRequestLatency", "TableName", "${Table}", "Operation", "UpdateItem", {"label": "DynamoDB write, mean", "stat": "Average"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function errors and throttles", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${AcquireFunction}", {"label": "acquire errors"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${AcquireFunction}", {"label": "acquire throttles"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${AdminFunction}", {"label": "admin errors"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${AdminFunction}", {"label": "admin throttles"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${AggregatorFunction}", {"label": "aggregator errors"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${AggregatorFunction}", {"label": "aggregator throttles"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Table units consumed", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${Table}"],
              ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${Table}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Table throttles and failed conditions", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${Table}"],
              ["AWS/DynamoDB", "ReadThrottleEvents", "TableName", "${Table}"],
              ["AWS/DynamoDB", "ConditionalCheckFailedRequests", "TableName", "${Table}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Stream records", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["Weir", "Records", "Stack", "${AWS::StackName}"],
              ["Weir", "SkippedRecords", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "How far usage is behind (ms)", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["Weir", "StreamLag", "Stack", "${AWS::StackName}"],
              ["AWS/Lambda", "IteratorAge", "FunctionName", "${AggregatorFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Alerts", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["Weir", "Alerts", "Stack", "${AWS::StackName}"],
              ["Weir", "AlertsDelayed", "Stack", "${AWS::StackName}"]]}},
          {"type": "log", "width": 16, "height": 6, "properties": {
            "title": "Latest alerts", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter event = 'alert' | fields @timestamp, namespace, entity, resource, limit_name, threshold | sort @timestamp desc | limit 20"}},
          {"type": "log", "width": 24, "height": 6, "properties": {
            "title": "Latest failures", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter level = 'ERROR' | fields @timestamp, event, status, route, namespace, cause | sort @timestamp desc | limit 20"}}
        ]}

  # Each looks at the last five minutes. Throttles must last, since a hot key is throttled briefly before it is sharded.
  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Decisions fail with 500. The dashboard's last panel has the cause.
      Namespace: Weir
      MetricName: Errors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API keeps answering 5xx, from either function or the gateway.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  DegradedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests are admitted unchecked and uncharged, because the table is not answering.
      Namespace: Weir
      MetricName: Degraded
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  LagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Usage is five minutes or more behind. Limits still hold.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref AggregatorFunction}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 300000
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  WriteThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The table keeps throttling writes.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !Ref Table}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  ReadThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The table keeps throttling reads.
      Namespace: AWS/DynamoDB
      MetricName: ReadThrottleEvents
      Dimensions: [{Name: TableName, Value: !Ref Table}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  FunctionThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda turns decisions away. Raise the account's concurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref AcquireFunction}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  SkippedRecordsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Stream records could not be read, so usage is short.
      Namespace: Weir
      MetricName: SkippedRecords
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  FailedRecordsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Stream records went to the FailedRecords bucket uncounted, so usage is short.
      Namespace: AWS/Lambda
      MetricName: OnFailureDestinationDeliveredEventCount
      Dimensions: [{Name: EventSourceMappingUUID, Value: !Ref BucketChanges}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]
  LostRecordsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Failed stream records could not be written to the FailedRecords bucket.
      Namespace: AWS/Lambda
      MetricName: DestinationDeliveryFailures
      Dimensions: [{Name: FunctionName, Value: !Ref AggregatorFunction}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

Outputs:
  ApiUrl:
    Description: The API's base URL, without a trailing slash.
    Value: !GetAtt Api.ApiEndpoint
  TableName:
    Description: The table, which is kept when the stack is deleted.
    Value: !Ref Table
  DashboardName:
    Description: The CloudWatch dashboard.
    Value: !Ref Dashboard
  DecidePolicyArn:
    Description: Attach to services that ask for decisions.
    Value: !Ref DecidePolicy
  ReadPolicyArn:
    Description: Attach to those who may look, but change nothing.
    Value: !Ref ReadPolicy
  AdminPolicyArn:
    Description: Attach to operators.
    Value: !Ref AdminPolicy
  LibraryPolicyArn:
    Description: Attach to services that decide in their own process.
    Value: !Ref LibraryPolicy
  ServePolicyArn:
    Description: Attach to the role of weir serve.
    Value: !Ref ServePolicy
  MaintainPolicyArn:
    Description: Attach to whoever exports, imports, erases or deletes.
    Value: !Ref MaintainPolicy
