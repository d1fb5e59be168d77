//! Enough of WebDriver to open pages, press keys and read what is on screen.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub(super) const TAB: &str = "\u{e004}";
pub(super) const ENTER: &str = "\u{e007}";
pub(super) const ESCAPE: &str = "\u{e00c}";

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP flakes.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-proxy-server",
    // Chromium ends when the pipe closes, so a failed test leaves none running.
    "--remote-debugging-pipe",
];

pub(super) struct Browser {
    client: reqwest::Client,
    /// The session's address.
    url: String,
    _driver: Child,
    _profile: TempDir,
}

impl Browser {
    /// Starts Chromium with a screen this many CSS pixels wide.
    pub(super) async fn start(width: u32) -> Self {
        let mut driver = Command::new("chromedriver");
        let driver = driver.arg("--port=0").stdout(Stdio::piped()).kill_on_drop(true);
        let mut driver = driver.spawn().expect("chromedriver is on PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let url = loop {
            let line = lines.next_line().await.unwrap().expect("chromedriver names its port");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
            }
        };
        let path = std::env::var_os("PATH").unwrap();
        let binary =
            std::env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.is_file());
        let profile = TempDir::new().unwrap();
        let mut flags: Vec<_> = FLAGS.iter().map(ToString::to_string).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        flags.extend((profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let options = json!({ "binary": binary.expect("chromium is on PATH"), "args": flags });
        let wanted = json!({ "acceptInsecureCerts": true, "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "SEVERE" } });

        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self { client, url, _driver: driver, _profile: profile };
        let session = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.url = format!("{}/{}", browser.url, session["sessionId"].as_str().unwrap());
        browser.resize(width).await;
        browser
    }

    async fn attempt(&self, path: &str, body: Value) -> Result<Value, Value> {
        let response = self.client.post(format!("{}{path}", self.url)).json(&body).send().await.unwrap();
        let succeeded = response.status().is_success();
        let value = response.json::<Value>().await.unwrap()["value"].take();
        if succeeded { Ok(value) } else { Err(value) }
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        self.attempt(path, body).await.unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    async fn emulate(&self, command: &str, parameters: Value) {
        let command = json!({ "cmd": format!("Emulation.{command}"), "params": parameters });
        self.call("/goog/cdp/execute", command).await;
    }

    pub(super) async fn resize(&self, width: u32) {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.emulate("setDeviceMetricsOverride", screen).await;
    }

    pub(super) async fn prefer(&self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.emulate("setEmulatedMedia", features).await;
    }

    pub(super) async fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url })).await;
    }

    pub(super) async fn back(&self) {
        self.call("/back", json!({})).await;
    }

    /// The middle of the first button with this text, in the screen's pixels.
    pub(super) async fn place_of(&self, button: &str) -> Value {
        let script = format!(
            "const it = [...document.querySelectorAll('button')].find(it => it.innerText === {button:?});
            const box = it.getBoundingClientRect();
            return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)]"
        );
        self.run(&script).await
    }

    pub(super) async fn click(&self, place: &Value, times: usize) {
        let mut steps = vec![json!({ "type": "pointerMove", "x": place[0], "y": place[1] })];
        let clicks = ["pointerDown", "pointerUp"].repeat(times);
        steps.extend(clicks.into_iter().map(|kind| json!({ "type": kind, "button": 0 })));
        self.call("/actions", json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }))
            .await;
    }

    /// Types into the control with this label, or presses it, and waits for `outcome`.
    pub(super) async fn enter(&self, label: &str, keys: &str, outcome: &str) {
        self.tab_to(label).await;
        self.press(&format!("{keys}{ENTER}")).await;
        self.expect(outcome).await;
    }

    /// Runs the body of a function in the page.
    pub(super) async fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    pub(super) async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.call("/actions", json!({ "actions": [keyboard] })).await;
    }

    /// Presses Tab until the control with this label has the focus. Each stop must show that it has it.
    pub(super) async fn tab_to(&self, label: &str) {
        let focused = "const it = document.activeElement;
            const shown = it === document.body || getComputedStyle(it).outlineStyle !== 'none';
            return [it.ariaLabel ?? (it.labels?.[0] ?? it).innerText, shown]";
        for _ in 0..100 {
            self.press(TAB).await;
            let stop = self.run(focused).await;
            assert_eq!(stop[1], true, "{} hides its focus", stop[0]);
            if stop[0] == label {
                return;
            }
        }
        panic!("Tab never reaches {label:?}");
    }

    /// Waits until a loaded page shows `words`.
    pub(super) async fn expect(&self, words: &str) {
        let script = "return document.readyState === 'complete' ? document.body.innerText : ''";
        let mut shown = Value::Null;
        for _ in 0..1200 {
            // A script fails if the page is replaced under it.
            shown = self
                .attempt("/execute/sync", json!({ "script": script, "args": [] }))
                .await
                .unwrap_or_default();
            if shown.as_str().is_some_and(|text| text.contains(words)) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("{words:?} is not in {shown}");
    }

    /// The console's errors since the last call, such as a missing file or a breach of the page's policy.
    pub(super) async fn errors(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" })).await
    }

    /// Closes Chromium before its profile is removed.
    pub(super) async fn quit(self) {
        self.client.delete(&self.url).send().await.unwrap();
    }
}
