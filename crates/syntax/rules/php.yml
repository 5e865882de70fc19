id: request-data-executed
severity: error
message: Request data reaches a function that can run code. Parse it as JSON, or check it against a fixed list.
rule:
  kind: function_call_expression
  regex: "^(unserialize|eval|system|exec|shell_exec|passthru)\\(\\s*\\$_(GET|POST|REQUEST|COOKIE)\\["
