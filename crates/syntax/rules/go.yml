id: deferred-time-since
severity: warning
message: A deferred call's arguments are worked out at once, so this measures no time. Wrap the call in a function.
rule:
  kind: call_expression
  regex: "^time\\.Since\\("
  inside: { kind: argument_list, inside: { kind: call_expression, inside: { kind: defer_statement } } }
---
id: skipped-certificate-check
severity: error
message: This accepts any certificate, so anyone on the network can read or change the traffic. Trust the right CA instead.
ignores: ["*_test.go"]
rule:
  kind: keyed_element
  regex: "^InsecureSkipVerify:\\s*true$"
