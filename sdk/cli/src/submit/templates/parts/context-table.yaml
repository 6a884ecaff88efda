{% if has_context %}  ContextTable:
    Description: The table of resource contexts. It must be the one that the type configuration names, if it names one.
    Type: String
    AllowedPattern: "[A-Za-z0-9_.-]{3,255}"
    Default: {{ table }}
{% endif -%}
