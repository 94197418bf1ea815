AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A ticket shop whose reservations and logins are limited by Weir.

Parameters:
  WeirApiUrl:
    Type: String
    Description: The Weir stack's output ApiUrl.
    AllowedPattern: https?://.+
  WeirDecidePolicyArn:
    Type: String
    Description: The Weir stack's output DecidePolicyArn.
    AllowedPattern: arn:[a-z-]+:iam::\d{12}:policy/.+
  WeirNamespace:
    Type: String
    Default: shop
    Description: The namespace that policy.yaml is applied to.
    AllowedPattern: "[a-z0-9][a-z0-9-]{0,62}"

Resources:
  Shop:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: esbuild
      BuildProperties:
        EntryPoints: [handler.ts]
        Target: node20
        Minify: false
    Properties:
      CodeUri: src
      Handler: handler.handler
      Runtime: nodejs24.x
      MemorySize: 256
      Timeout: 15
      Policies: [!Ref WeirDecidePolicyArn]
      Environment:
        Variables:
          WEIR_URL: !Ref WeirApiUrl
          WEIR_NAMESPACE: !Ref WeirNamespace
          SESSION_KEY: !Sub "{{resolve:secretsmanager:${SessionKey}}}"
          DEMO_PASSWORD: !Sub "{{resolve:secretsmanager:${DemoPassword}}}"
      Events:
        Reserve:
          Type: HttpApi
          Properties: { Method: POST, Path: /reservations }
        LogIn:
          Type: HttpApi
          Properties: { Method: POST, Path: /login }

  SessionKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Signs the shop's session tokens.
      GenerateSecretString: { PasswordLength: 64, ExcludePunctuation: true }

  DemoPassword:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The password of the shop's one account, demo.
      GenerateSecretString: { PasswordLength: 24, ExcludePunctuation: true }

Outputs:
  ShopUrl:
    Description: The shop's base URL.
    Value: !GetAtt ServerlessHttpApi.ApiEndpoint
  DemoPasswordArn:
    Description: The secret that holds the password of the account demo.
    Value: !Ref DemoPassword
