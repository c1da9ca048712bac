//! `init` and `check`.

use crate::harness::{DEAL, Site};

/// Takes the `#` off each line that is a setting or a table's name.
fn uncomment_examples(config: &str) -> String {
    let mut lines = Vec::new();
    for line in config.lines() {
        let text = line.strip_prefix("# ").unwrap_or(line);
        let is_setting = text.starts_with('[') || text.split(' ').nth(1) == Some("=");
        lines.push(if is_setting { text } else { line });
    }
    lines.join("\n")
}

/// Puts `url` or a secret in place of each `${NAME}`.
fn fill_variables(config: &str, url: &str) -> String {
    let mut filled = String::new();
    for part in config.split("${") {
        if let Some((name, rest)) = part.split_once('}')
            && !name.contains(' ')
        {
            filled += if name.ends_with("URL") {
                url
            } else {
                "whsec_AAAA"
            };
            filled += rest;
        } else {
            filled += part;
        }
    }
    filled
}

#[tokio::test(flavor = "multi_thread")]
async fn init_writes_a_file_whose_every_example_is_valid() {
    let site = Site::new(DEAL).await;
    site.command(&["init"])
        .await
        .failed_with(&["exists already"]);
    site.command(&["init", "--config", "new.toml"])
        .await
        .succeeded();
    site.command(&["check", "--config", "new.toml"])
        .await
        .succeeded()
        .printed(&["channels: console"]);

    let written = std::fs::read_to_string(site.path("new.toml")).unwrap();
    let filled = fill_variables(&uncomment_examples(&written), &site.sandbox.url);
    let wallet = site.world().wallet.to_string();
    site.write("new.toml", filled.replace("YOUR_WALLET_ADDRESS", &wallet));
    site.command(&["check", "--config", "new.toml"])
        .await
        .succeeded()
        .printed(&["console, team", "webhooks"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mistake_is_named_by_line_and_key_and_never_quoted() {
    let site = Site::new(DEAL).await;
    let cases: [(&str, &[&str]); 8] = [
        (
            "\n[grailswap]\napikey = 'gsk_hidden'",
            &["line 3", "did you mean `api_key`"],
        ),
        (
            "[grailswap]\napi_key = gsk_hidden",
            &["line 2", "`api_key`"],
        ),
        (
            "[grailswap]\napi_key = '${NOT_SET}'",
            &["line 2", "NOT_SET is not set"],
        ),
        (
            "[grailswap]\nwebhook_secrets = 'gsk_hidden'",
            &["line 2", "expected a list"],
        ),
        (
            "[grailswap]\nwebhook_listen = '127.0.0.1:1'",
            &["line 2", "needs `webhook_secrets`"],
        ),
        (
            "[[channel]]\nid = 'a'\nkind = 'webhook'\nurl = 'ftp://gsk_hidden'",
            &["line 4", "https://"],
        ),
        (
            "[[rule]]\nid = 'a'\nnotify = 'nobody'",
            &["line 3", "no channel \"nobody\""],
        ),
        ("log_retention = 7", &["line 1", "with its unit"]),
    ];
    for (config, parts) in cases {
        site.write("bad.toml", config);
        let checked = site
            .command(&["check", "--config", "bad.toml"])
            .await
            .failed_with(parts);
        assert!(!checked.stderr.contains("gsk_hidden"), "{}", checked.stderr);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_key_in_place_of_an_address_is_not_shown() {
    let mut site = Site::new(DEAL).await;
    let key = "5Kd3NBUAdUnhyzenEwVLy9pBKxSwXvE9FMPyR4UKZvpe".repeat(2);
    site.configure(&format!("wallets = ['{key}']"));
    let refusal = site
        .command(&["check"])
        .await
        .failed_with(&["`wallets`", "88 characters is not a Solana address"]);
    assert!(!refusal.stderr.contains(&key[..8]));
}
