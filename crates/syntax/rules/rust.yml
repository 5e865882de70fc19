id: skipped-certificate-check
severity: error
message: This accepts any certificate, so anyone on the network can read or change the traffic. Trust the right CA instead.
ignores: ["tests/"]
rule:
  pattern: $BUILDER.danger_accept_invalid_certs(true)
---
id: guard-dropped-at-once
severity: error
message: "`let _` drops the guard at once, so nothing is locked. Give it a name, such as `_guard`."
rule:
  any: [{ pattern: "let _ = $M.lock().unwrap();" }, { pattern: "let _ = $M.lock().await;" }]
