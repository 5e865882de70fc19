id: comparison-with-nan
severity: error
message: Nothing equals `NaN`, so this comparison always gives the same result. Use `Number.isNaN`.
rule:
  any: [{ pattern: $A === NaN }, { pattern: $A !== NaN }, { pattern: $A == NaN }, { pattern: $A != NaN }]
---
id: comparison-with-new-object
severity: error
message: A new array or object is identical to nothing, so this always gives the same result. Check its length or keys.
rule:
  any: [{ pattern: $A === $B }, { pattern: $A !== $B }]
constraints:
  B: { any: [{ kind: array }, { kind: object }] }
---
id: async-predicate
severity: error
message: An async callback returns a promise, which is always truthy, so every item passes. Await the results first.
rule:
  pattern: $LIST.$METHOD($CALLBACK)
  not: { inside: { kind: await_expression } }
constraints:
  METHOD: { regex: "^(filter|some|every|findIndex)$" }
  CALLBACK: { regex: "^async\\b" }
---
id: debugger
severity: warning
message: This stops the program wherever a debugger is attached. Remove it.
rule:
  kind: debugger_statement
