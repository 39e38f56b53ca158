"""Checks each line of standard input against a schema: `ocsf`, or the file that is named."""

import json
import sys
from pathlib import Path

from jsonschema import FormatChecker
from jsonschema.validators import validator_for
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema


def ocsf_schema(event):
    schemas = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=event["metadata"]["version"]))
    name = schemas.lookup_class_name_from_uid(event["class_uid"])
    return schemas.get_class_schema(name, profiles=event["metadata"]["profiles"])


def main():
    validators = {}
    values = [json.loads(line) for line in sys.stdin]
    for value in values:
        kind = value.get("class_uid")
        if kind not in validators:
            schema = ocsf_schema(value) if sys.argv[1] == "ocsf" else json.loads(Path(sys.argv[1]).read_text())
            validators[kind] = validator_for(schema)(schema, format_checker=FormatChecker())
        for error in validators[kind].iter_errors(value):
            sys.exit(f"{error.json_path}: {error.message}")
    print(len(values))


if __name__ == "__main__":
    main()
