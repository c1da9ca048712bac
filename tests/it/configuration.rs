//! `init` and `check`.

use crate::harness::{DEAL, Site};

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
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = written
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    let examples = lines.collect::<Vec<_>>().join("\n");
    let value = |name: &str| match name {
        _ if name.ends_with("URL") => site.sandbox.url.clone(),
        _ => "whsec_AAAA".into(),
    };
    let filled = examples.split("${").map(|part| {
        part.split_once('}')
            .filter(|(name, _)| !name.contains(' '))
            .map_or(part.into(), |(name, rest)| value(name) + rest)
    });
    site.write(
        "new.toml",
        filled
            .collect::<String>()
            .replace("YOUR_WALLET_ADDRESS", &site.world().wallet.to_string()),
    );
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
    let (mut site, key) = (
        Site::new(DEAL).await,
        "5Kd3NBUAdUnhyzenEwVLy9pBKxSwXvE9FMPyR4UKZvpe".repeat(2),
    );
    site.configure(&format!("wallets = ['{key}']"));
    let refusal = site
        .command(&["check"])
        .await
        .failed_with(&["`wallets`", "88 characters is not a Solana address"]);
    assert!(!refusal.stderr.contains(&key[..8]));
}
