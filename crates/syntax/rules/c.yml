id: unbounded-read
severity: error
message: "`gets` writes past the end of any buffer. Use `fgets`."
rule:
  kind: call_expression
  has: { field: function, regex: "^gets$" }
