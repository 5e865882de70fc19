id: assert-on-tuple
severity: error
message: This asserts a tuple, which is always true, so the check never fails. Remove the outer parentheses.
rule:
  kind: tuple
  nthChild: 1
  has: { nthChild: 2 }
  inside: { kind: assert_statement }
---
id: identity-with-literal
severity: warning
message: "`is` compares identity, so this can be false for an equal value. Use `==` or `!=`."
rule:
  any: [{ pattern: $A is $B }, { pattern: $A is not $B }]
constraints:
  B: { any: [{ kind: string }, { kind: integer }, { kind: float }, { kind: list }, { kind: dictionary }] }
---
id: except-with-or
severity: error
message: "`or` yields only the first class, so the others are not caught. Put them in a tuple."
rule:
  kind: boolean_operator
  any:
    - inside: { kind: except_clause }
    - inside: { kind: as_pattern, inside: { kind: except_clause } }
---
id: raise-not-implemented
severity: warning
message: "`NotImplemented` is not an exception, so this raises `TypeError`. Raise `NotImplementedError`."
rule:
  any: [{ pattern: raise NotImplemented }, { pattern: raise NotImplemented($$$) }]
---
id: unsafe-yaml-load
severity: error
message: This loader runs code from the document. Use `yaml.safe_load`.
rule:
  any: [{ pattern: yaml.unsafe_load($$$) }, { pattern: "yaml.load($A, Loader=yaml.Loader)" }, { pattern: "yaml.load($A, Loader=yaml.UnsafeLoader)" }]
