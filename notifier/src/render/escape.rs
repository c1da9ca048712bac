//! Keeps outside text from acting on whatever shows it.

use market::text;

/// JSON escapes the oldest control characters but not the later ones, which terminals also obey.
pub fn json_line(json: &str) -> String {
    if json.is_ascii() {
        return json.to_owned();
    }
    let mut line = String::with_capacity(json.len());
    for c in json.chars() {
        if text::steers(c) {
            line.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            line.push(c);
        }
    }
    line
}

/// Keeps text as text between HTML tags, and in Slack's markup.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_line_keeps_its_value_and_loses_its_controls() {
        let json = serde_json::to_string("é\u{9b}2J\u{202e}").unwrap();
        assert_eq!(json_line(&json), r#""é\u009b2J\u202e""#);
    }
}
