//! Reads the results of other analysers out of SARIF 2.1.0.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::finding::Severity;
use crate::secrets;
use crate::text::{decode, shorten};

/// Stored: add fields only.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SarifResult {
    pub tool: String,
    pub rule: String,
    pub severity: Severity,
    pub message: String,
    /// As the analyser saw it, which may be an absolute path.
    pub path: String,
    pub line: u32,
    pub end_line: u32,
}

/// Leaves out what passed, what was suppressed, and what has no line.
pub fn parse(bytes: &[u8]) -> Result<Vec<SarifResult>, String> {
    let text = decode(bytes).ok_or("it is not text. If it is compressed, unpack it")?;
    let log: Value =
        serde_json::from_str(&text).map_err(|error| format!("it is not JSON ({error})"))?;
    let runs = log["runs"]
        .as_array()
        .ok_or("it has no `runs` list, so it is not SARIF. Ask the analyser for SARIF 2.1.0")?;
    if let Some(version) = log["version"]
        .as_str()
        .filter(|version| !version.starts_with("2."))
    {
        return Err(format!(
            "it is SARIF {}. Ask the analyser for 2.1.0",
            shorten(version, 20)
        ));
    }
    Ok(runs
        .iter()
        .flat_map(|run| items(&run["results"]).filter_map(move |result| read_result(run, result)))
        .collect())
}

fn read_result(run: &Value, result: &Value) -> Option<SarifResult> {
    let is_suppressed = items(&result["suppressions"]).any(|suppression| {
        suppression["status"]
            .as_str()
            .is_none_or(|status| status == "accepted")
    });
    if is_suppressed
        || result["baselineState"] == "absent"
        || matches!(
            result["kind"].as_str(),
            Some("pass" | "notApplicable" | "informational")
        )
    {
        return None;
    }
    let (driver, id) = (
        &run["tool"]["driver"],
        result["ruleId"].as_str().or(result["rule"]["id"].as_str()),
    );
    let mut rules = std::iter::once(driver)
        .chain(items(&run["tool"]["extensions"]))
        .flat_map(|component| items(&component["rules"]));
    let rule = rules
        .find(|rule| id.is_some() && rule["id"].as_str() == id)
        .or_else(|| driver["rules"].get(result["ruleIndex"].as_u64()? as usize))
        .unwrap_or(&Value::Null);

    let message = &result["message"];
    let template = message["text"]
        .as_str()
        .or_else(|| rule["messageStrings"][message["id"].as_str()?]["text"].as_str())
        .or(message["markdown"].as_str())
        .or(rule["shortDescription"]["text"].as_str());
    let arguments = items(&message["arguments"]).take(10).enumerate();
    let message = arguments.fold(
        template
            .unwrap_or("The analyser flags this line.")
            .to_owned(),
        |text, (index, argument)| {
            text.replacen(
                &format!("{{{index}}}"),
                argument.as_str().unwrap_or_default(),
                3,
            )
        },
    );

    let score = &rule["properties"]["security-severity"];
    let severity = match (
        score.as_f64().or_else(|| score.as_str()?.parse().ok()),
        result["level"]
            .as_str()
            .or(rule["defaultConfiguration"]["level"].as_str()),
    ) {
        (Some(9.0..), _) => Severity::Critical,
        (Some(7.0..), _) | (None, Some("error")) => Severity::High,
        (Some(4.0..), _) | (None, Some("warning") | None) => Severity::Medium,
        _ => Severity::Low,
    };
    let place = &result["locations"][0]["physicalLocation"];
    let line = |name: &str| u32::try_from(place["region"][name].as_u64()?).ok();
    let short =
        |text: &str, most_bytes: usize| shorten(&secrets::mask(text), most_bytes).into_owned();
    Some(SarifResult {
        tool: short(driver["name"].as_str().unwrap_or_default(), 40),
        rule: short(id.or(rule["id"].as_str()).unwrap_or_default(), 200),
        severity,
        message: short(&message, 2000),
        path: path(run, &place["artifactLocation"])?,
        line: line("startLine")?,
        end_line: line("endLine").max(line("startLine"))?,
    })
}

fn path(run: &Value, location: &Value) -> Option<String> {
    let mut location = if location["uri"].is_string() {
        location
    } else {
        &run["artifacts"][location["index"].as_u64()? as usize]["location"]
    };
    let mut uri = location["uri"].as_str()?.to_owned();
    // Bases can refer to each other, and in a broken file go round in a circle.
    for _ in 0..8 {
        let Some(base) = location["uriBaseId"]
            .as_str()
            .filter(|_| !uri.starts_with("file:"))
        else {
            break;
        };
        location = &run["originalUriBaseIds"][base];
        uri.insert_str(0, location["uri"].as_str().unwrap_or_default());
    }
    let path = percent_decode_str(&uri)
        .decode_utf8_lossy()
        .replace('\\', "/")
        .replace("/./", "/");
    Some(
        path.trim_start_matches("file://")
            .trim_start_matches("file:")
            .trim_start_matches("./")
            .to_owned(),
    )
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn indirect() -> String {
        let at = json!([{ "physicalLocation": { "artifactLocation": { "index": 0 }, "region": { "startLine": 3, "endLine": 4 } } }]);
        let rule = json!({ "id": "R1", "properties": { "security-severity": "9.1" }, "messageStrings": { "m": { "text": "{0} is tainted" } } });
        json!({ "version": "2.1.0", "runs": [{
            "tool": { "driver": { "name": "scan", "rules": [rule] } },
            "originalUriBaseIds": { "SRC": { "uri": "src/", "uriBaseId": "ROOT" }, "ROOT": { "uri": "file:///ci/" } },
            "artifacts": [{ "location": { "uri": "a%20b.py", "uriBaseId": "SRC" } }],
            "results": [
                { "ruleIndex": 0, "message": { "id": "m", "arguments": ["x"] }, "locations": at },
                { "ruleId": "R1", "suppressions": [{ "kind": "inSource" }], "locations": at },
                { "ruleId": "R1", "kind": "pass", "locations": at },
                { "ruleId": "R1" },
            ],
        }] }).to_string()
    }

    #[test]
    fn rules_messages_and_paths_are_looked_up() {
        let expected = SarifResult {
            tool: "scan".into(),
            rule: "R1".into(),
            severity: Severity::Critical,
            message: "x is tainted".into(),
            path: "/ci/src/a b.py".into(),
            line: 3,
            end_line: 4,
        };
        assert_eq!(
            parse(format!("\u{feff}{}", indirect()).as_bytes()),
            Ok(vec![expected])
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_file_yields_an_error_or_whole_results(at in 0..indirect().len(), with in "[0-9a-z\"{}\\[\\]-]{0,3}") {
            let mut text = indirect();
            text.replace_range(at..=at, &with);
            prop_assert!(parse(text.as_bytes()).unwrap_or_default().iter().all(|result| result.line <= result.end_line));
        }
    }
}
