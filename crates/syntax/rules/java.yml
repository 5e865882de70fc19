id: string-identity
severity: error
message: This compares references, so it can be false for an equal string. Use `equals`.
rule:
  any: [{ pattern: $A == $B }, { pattern: $A != $B }]
constraints:
  B: { kind: string_literal }
---
id: decimal-from-double
severity: warning
message: A double cannot hold this value exactly, and `BigDecimal` keeps the error. Pass it as a string.
rule:
  pattern: new BigDecimal($A)
constraints:
  A: { kind: decimal_floating_point_literal, not: { regex: "\\.(0*|5|25|75)[dDfF]?$" } }
