"""AWS's `cfn validate` and `cfn test` on every example."""

import json
import re
from collections import Counter

VALID = "Resource schema is valid."

# For the suite's own pytest: a line for each result, and logs only with a failure.
REPORT = ("-rpsf", "--color=no", "--disable-warnings", "--override-ini=log_cli=false")

# The rest of the suite depends on the schema: on tags, or on an identifier that the user chooses.
ALWAYS_APPLICABLE = {
    "create_delete",
    "create_list",
    "create_read",
    "delete_delete",
    "delete_list",
    "delete_read",
    "delete_update",
    "update_list",
    "update_read",
    "update_without_create",
}


def test_validate_accepts_the_schema_without_a_warning(project):
    result = project.cfn("validate")
    assert (result.returncode, result.stdout.strip()) == (0, VALID)


def test_a_warning_from_validate_would_be_seen(project):
    schema = json.loads(project.schema.read_bytes())
    del schema["tagging"]
    project.schema.write_text(json.dumps(schema))
    result = project.cfn("validate")
    assert result.returncode == 0
    assert "tagging" in result.stdout


def test_the_contract_suite_passes(example, project, lambda_url):
    input_sets = len(list(example.inputs.glob("inputs_*_create.json")))
    assert input_sets > 0

    result = project.cfn("test", "--endpoint", lambda_url, "--enforce-timeout", "30", "--", *REPORT)

    assert result.returncode == 0
    passes = Counter(re.findall(r"^PASSED \S*::contract_(\w+)", result.stdout, re.MULTILINE))
    assert {name: passes[name] for name in ALWAYS_APPLICABLE} == dict.fromkeys(ALWAYS_APPLICABLE, input_sets)
