id: interpolated-sql
severity: error
message: A request parameter goes into this SQL unescaped. Use a placeholder.
rule:
  kind: string
  has: { kind: interpolation, regex: "^#\\{\\s*params\\[" }
  nthChild: 1
  inside: { kind: argument_list, inside: { kind: call, has: { field: method, regex: "^(where|find_by_sql|execute|order)$" } } }
