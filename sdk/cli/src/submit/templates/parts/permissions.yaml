        - PolicyName: Handlers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
{%- if actions != empty %}
              - Sid: Declared
                Effect: Allow
                Action:
{%- for action in actions %}
                  - {{ action }}
{%- endfor %}
                Resource: "*"
{%- endif %}
{%- if dynamodb_actions != empty %}
              - Sid: DeclaredOnOtherTables
                Effect: Allow
                Action:
{%- for action in dynamodb_actions %}
                  - {{ action }}
{%- endfor %}
                NotResource:
                  - !Sub arn:${AWS::Partition}:dynamodb:*:*:table/{{ default_table }}
                  - !Sub arn:${AWS::Partition}:dynamodb:*:*:table/{{ default_table }}/*
{%- if has_context %}
                  - !Sub arn:${AWS::Partition}:dynamodb:*:*:table/${ContextTable}
                  - !Sub arn:${AWS::Partition}:dynamodb:*:*:table/${ContextTable}/*
{%- endif %}
{%- endif %}
{%- if has_context %}
              - Sid: OwnContexts
                Effect: Allow
                Action:
{%- for action in context_actions %}
                  - {{ action }}
{%- endfor %}
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ContextTable}
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      - !Join ["#", ["{{ type_name }}", !Ref AWS::AccountId, !Ref AWS::Region]]
{%- endif %}
