//! Headless Chromium, through WebDriver.

use deputy_testkit::{request, wait_for};
use serde_json::{Value, json};

use super::service;

pub struct Browser {
    session: String,
}

impl Browser {
    pub fn start() -> Self {
        let flags = service("CHROMIUM_FLAGS");
        let options = json!({ "goog:chromeOptions": { "binary": service("CHROMIUM"), "args": flags.split(' ').collect::<Vec<_>>() }, "goog:loggingPrefs": { "browser": "ALL" }, "timeouts": { "implicit": 30_000 } });
        let url = format!("{}/session", service("WEBDRIVER_URL"));
        let (_, answer) = request(
            "POST",
            &url,
            &[],
            &json!({ "capabilities": { "alwaysMatch": options } }).to_string(),
        );
        Self {
            session: format!(
                "{url}/{}",
                answer["value"]["sessionId"]
                    .as_str()
                    .unwrap_or_else(|| panic!("{answer}"))
            ),
        }
    }

    fn send(&self, path: &str, body: Value) -> Value {
        let (status, mut answer) = request(
            "POST",
            &format!("{}/{path}", self.session),
            &[],
            &body.to_string(),
        );
        assert_eq!(status, 200, "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    fn act(&self, xpath: &str, action: &str, body: Value) {
        let element = self.send("element", json!({ "using": "xpath", "value": xpath }));
        self.send(
            &format!(
                "element/{}/{action}",
                element
                    .as_object()
                    .unwrap()
                    .values()
                    .next()
                    .unwrap()
                    .as_str()
                    .unwrap()
            ),
            body,
        );
    }

    pub fn open(&self, url: &str) {
        self.send("url", json!({ "url": url }));
    }

    pub fn click(&self, words: &str) {
        self.act(
            &format!("(//a|//button)[normalize-space()='{words}']"),
            "click",
            json!({}),
        );
    }

    pub fn type_into(&self, label: &str, keys: &str) {
        self.act(&format!("//label[normalize-space(text())='{label}']/input|//input[contains(@aria-label,'{label}')]"), "value", json!({ "text": keys }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.send(
            "execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    pub fn wait_to_read(&self, words: &str) {
        wait_for(words, || {
            self.evaluate("document.body?.innerText ?? ''")
                .as_str()
                .unwrap()
                .contains(words)
                .then_some(())
        })
    }

    pub fn set_width(&self, width: u32) {
        self.send("goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": { "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false } }));
    }

    /// Among them, whatever the content security policy has refused.
    pub fn errors(&self) -> Vec<Value> {
        self.send("se/log", json!({ "type": "browser" }))
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], "");
    }
}
