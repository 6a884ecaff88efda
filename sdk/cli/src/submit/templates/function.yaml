AWSTemplateFormatVersion: "2010-09-09"
Description: "{{ mark }} the function that serves {{ type_name }} as a custom resource"

Parameters:
  CodeBucket:
    Description: The bucket that holds the function's zip, in this region.
    Type: String
  CodeKey:
    Type: String
    Default: {{ code_key }}
  Configuration:
    Description: The type configuration, as JSON.
    Type: String
    NoEcho: true
    Default: "{}"
{% include "context-table" %}
{%- unless role_arn %}{% include "boundary" %}{% endunless %}
Resources:
  LogGroup:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: 365
{% unless role_arn %}
  Role:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: Logs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt LogGroup.Arn
{% if has_permissions %}{% include "permissions" %}{% endif %}
{%- endunless %}
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Description: "{{ type_name }}"
      Runtime: provided.al2023
      Architectures: [x86_64]
      Handler: bootstrap
      MemorySize: 256
      # One invocation follows an operation to its end.
      Timeout: 900
      Role: {% if role_arn %}{{ role_arn }}{% else %}!GetAtt Role.Arn{% endif %}
      Code:
        S3Bucket: !Ref CodeBucket
        S3Key: !Ref CodeKey
      LoggingConfig:
        LogGroup: !Ref LogGroup
      Environment:
        Variables:
          CFN_TYPE_CONFIGURATION: !Ref Configuration
{%- if has_context %}
          CFN_CONTEXT_TABLE: !Ref ContextTable
{%- endif %}

Outputs:
  ServiceToken:
    Value: !GetAtt Function.Arn
  LogGroup:
    Value: !Ref LogGroup
