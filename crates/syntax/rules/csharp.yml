id: interpolated-sql
severity: error
message: The raw form puts interpolated values into the SQL unescaped. Use the interpolated form, or parameters.
rule:
  kind: invocation_expression
  all:
    - has: { field: function, regex: "\\.(FromSqlRaw|ExecuteSqlRaw(Async)?)$" }
    - has: { field: arguments, regex: "^\\(\\s*\\$\"[^\"]*= *'?\\{" }
