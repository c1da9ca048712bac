//! The signer, asked directly, as a compromised trader would ask it.

use std::os::unix::fs::PermissionsExt;

use base64::{Engine, prelude::BASE64_STANDARD};
use market::{Address, Intent, Operation, TradeState, Usdc, time::Timestamp};
use sandbox::{
    AccountMeta, Instruction, Mischief, Pubkey,
    Standard::{self, Core, Pnft},
    USD, address,
};
use serde_json::{Value, json};
use signer::{Client, Refusal, RefusalKind, Signed};
use venues::solana::addresses::{ASSOCIATED_TOKEN, CORE, SYSTEM, TOKEN};

use crate::{
    harness::{
        Finished, Process, Site, eventually,
        trading::{BUY, FUNDS, MANDATE},
    },
    trading::assert_reason,
};

/// Changes the instructions of what GrailSwap builds. The marketplace's is the second.
type Tamper = fn(&mut Vec<Instruction>);

/// What a trader asks the signer to sign.
struct Request {
    intent: Intent,
    /// In base64.
    transaction: String,
}

/// A running signer with no trader, and a client of its socket.
struct Bench {
    site: Site,
    signer: Process,
    client: Client,
}

impl Bench {
    async fn new() -> Self {
        let site = Site::trading(BUY, "auto").await;
        let bench = Self {
            signer: site.spawn_signer(),
            client: Client(site.path("signer.sock")),
            site,
        };
        eventually("the signer", async || bench.client.status().await.is_ok()).await;
        bench
    }

    /// Lists a new card at $70, and has GrailSwap build its purchase.
    async fn build(&self, standard: Standard) -> Request {
        let site = &self.site;
        let mint = site.card("Card", standard);
        site.world().list(mint, 70 * USD);
        site.world().expire_blockhashes();

        let api = |path: &str| format!("{}/api/agent/v1/{path}", site.sandbox.url);
        let greeting = site.http.get(api("me")).bearer_auth(sandbox::API_KEY);
        greeting.send().await.unwrap();
        let order = site
            .http
            .post(api("market/buy"))
            .bearer_auth(sandbox::API_KEY)
            .header("idempotency-key", mint.to_string())
            .json(&json!({"mint": mint.to_string(), "max_price_micro_usdc": "70000000"}));
        let built: Value = order.send().await.unwrap().json().await.unwrap();
        let unsigned = &built["transactions"][0]["unsigned_transaction"];
        Request {
            intent: Intent {
                operation: Operation::Buy,
                mint: Address(mint.to_bytes()),
                party: None,
                price_usdc: Usdc::from_micro(70 * USD),
            },
            transaction: unsigned.as_str().unwrap().into(),
        }
    }

    async fn sign(&self, request: &Request) -> Result<Signed, Refusal> {
        let id = request.intent.mint.to_string();
        self.client
            .sign(&id, request.intent, Timestamp::MAX, &request.transaction)
            .await
    }

    /// Runs a command line whose arguments hold no spaces.
    async fn command(&self, line: &str) -> Finished {
        let arguments: Vec<_> = line.split(' ').collect();
        self.site.command(&arguments).await
    }

    async fn refuses(&self, request: &Request, kind: RefusalKind, why: &str) {
        let refusal = self.sign(request).await.expect_err(why);
        assert!(
            refusal.kind == kind && refusal.why.contains(why),
            "wanted {why:?}: {refusal:?}"
        );
    }
}

/// Adds an instruction on the wallet and its USDC account.
fn add(instructions: &mut Vec<Instruction>, program: Address, data: &[u8]) {
    let purchase = &instructions[1];
    let usdc_account = purchase.accounts[10].clone();
    let wallet = purchase.accounts[0].clone();
    let accounts = vec![usdc_account, wallet];
    instructions.push(Instruction {
        program_id: program.0.into(),
        accounts,
        data: data.into(),
    });
}

#[tokio::test]
async fn bytes_that_do_anything_else_are_refused() {
    let bench = Bench::new().await;
    let foreign = "is not allowed";
    let cases: [(&str, Tamper); _] = [
        ("its noop", |all| all[2].data.push(0)),
        ("its noop", |all| all[2].accounts.clear()),
        ("its noop", |all| {
            all[2].accounts[0] = all[1].accounts[0].clone()
        }),
        ("its noop", |all| all[2].accounts[0].is_signer = false),
        ("its noop", |all| {
            let usdc = all[1].accounts[10].clone();
            all[2].accounts.push(usdc);
        }),
        ("also signs it", |all| {
            all[2].accounts[0].pubkey = address("a stranger")
        }),
        ("more than once", |all| all.push(all[2].clone())),
        ("priority fee", |all| all[0].data[5] = 1),
        ("more than once", |all| all.push(all[0].clone())),
        ("more than once", |all| all.push(all[1].clone())),
        ("does not call the marketplace", |all| all.truncate(1)),
        (foreign, |all| add(all, Address([9; 32]), &[])),
        (foreign, |all| {
            add(all, SYSTEM, &[2, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0])
        }),
        (foreign, |all| add(all, SYSTEM, &[1, 0, 0, 0])),
        (foreign, |all| add(all, SYSTEM, &[4, 0, 0, 0])),
        (foreign, |all| add(all, TOKEN, &[4, 1, 0, 0, 0, 0, 0, 0, 0])),
        (foreign, |all| add(all, TOKEN, &[6, 2, 0])),
        (foreign, |all| add(all, TOKEN, &[9])),
        (foreign, |all| add(all, CORE, &[2])),
        ("other than the wallet's own", |all| {
            add(all, ASSOCIATED_TOKEN, &[1])
        }),
        ("its price is", |all| all[1].data[8] += 1),
        ("unknown form", |all| all[1].data.push(0)),
        ("does not fit Card", |all| {
            all[1].accounts[6].pubkey = address("another card")
        }),
        ("does not fit SellerUsdc", |all| {
            all[1].accounts[11].pubkey = address("another account")
        }),
        ("account 9 of buy_core", |all| {
            all[1].accounts[9].pubkey = address("another currency")
        }),
        ("account 16 of buy_core", |all| {
            all[1].accounts[16].pubkey =
                Pubkey::from_str_const("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb")
        }),
        ("also signs it", |all| {
            all[1].accounts[2] = AccountMeta::new(address("a stranger"), true)
        }),
    ];
    for (why, tamper) in cases {
        bench.site.world().faults.tamper = Some(tamper);
        bench
            .refuses(&bench.build(Core).await, RefusalKind::Mismatch, why)
            .await;
    }
    assert_eq!(bench.client.status().await.unwrap().used_trades, 0);
}

#[tokio::test]
async fn no_damaged_or_unknown_encoding_passes_as_another_trade() {
    let bench = Bench::new().await;
    let Request {
        intent,
        transaction: base64,
    } = bench.build(Pnft).await;
    let bytes = BASE64_STANDARD.decode(&base64).unwrap();
    let wallet = Address(bench.site.world().wallet.to_bytes());
    let inspect = |bytes: &[u8]| {
        let parsed = signer::parse(&BASE64_STANDARD.encode(bytes))?;
        signer::inspect(
            &parsed,
            &Default::default(),
            wallet,
            &intent,
            &Default::default(),
        )
    };
    let honest = inspect(&bytes).unwrap();
    let with_a_byte_more = [&bytes[..], &[0]].concat();
    assert!(inspect(&with_a_byte_more).is_err());
    // The message starts after a count and two signatures.
    let as_version_one = [&bytes[..129], &[0x81], &bytes[129..]].concat();
    assert!(inspect(&as_version_one).is_err());
    for at in 0..bytes.len() {
        assert!(inspect(&bytes[..at]).is_err(), "cut at byte {at}");
        for bit in [1, 0x80] {
            let mut damaged = bytes.clone();
            damaged[at] ^= bit;
            if let Ok(trade) = inspect(&damaged) {
                assert!(trade.price <= honest.price, "byte {at}");
                assert!(trade.parties.seller == honest.parties.seller, "byte {at}");
                assert!(trade.fee_lamports <= 1_010_000, "byte {at}");
            }
        }
    }

    bench.site.write(
        "tx.b64",
        format!("\u{feff}{}\r\n{}\r\n", &base64[..76], &base64[76..]),
    );
    let line = |price| {
        format!(
            "signer inspect --wallet {wallet} --buy {} --max-price {price} tx.b64",
            intent.mint
        )
    };
    bench
        .command(&line(70))
        .await
        .succeeded()
        .printed(&["buy_pnft", "$70.00"]);
    bench
        .command(&line(69))
        .await
        .failed_with(&["refused", "its price is"]);
}

#[tokio::test]
async fn a_program_that_misbehaves_inside_is_caught_by_simulation() {
    let bench = Bench::new().await;
    for (mischief, why) in [
        (Mischief::TakeMoreUsdc, "USDC would go from"),
        (Mischief::ApproveItself, "approve"),
        (Mischief::ApproveInBatch, "approve"),
        (Mischief::TakeSol, "lamports, above"),
        (Mischief::AssignWallet, "assigns or allocates the wallet"),
        (Mischief::RecreateWallet, "assigns or allocates the wallet"),
        (Mischief::KeepCard, "the card would not end"),
    ] {
        bench.site.world().corrupt_program(Some(mischief));
        bench
            .refuses(&bench.build(Core).await, RefusalKind::Mismatch, why)
            .await;
    }
    bench.site.world().corrupt_program(None);
    let request = bench.build(Core).await;
    bench.site.world().faults.node_status = Some(503);
    bench
        .refuses(&request, RefusalKind::Unavailable, "503")
        .await;
    bench.site.world().faults.node_status = None;
    bench.site.world().expire_blockhashes();
    bench
        .refuses(&request, RefusalKind::StaleBlockhash, "blockhash")
        .await;
}

#[tokio::test]
async fn the_mandate_holds_whatever_the_caller_says_and_across_restarts() {
    let mut bench = Bench::new().await;
    let request = bench.build(Core).await;
    let cases = [
        ("['buy', ", "[", "`actions` lack buy"),
        ("max_trade_usdc = 200", "max_trade_usdc = 69.99", "a trade"),
        (
            "max_daily_trades = 1000",
            "max_daily_trades = 0",
            "trades in 24 hours",
        ),
        ("2100-01-01", "2020-01-01T00:00:00Z", "expired"),
        (
            "min_sale",
            "collections = ['CCryptWBYktukHDQ2vHGtVcmtjXxYzvw8XNVY64YN2Yf']\nmin_sale",
            "`collections`",
        ),
        ("max_trade_usdc", "max_trade", "no readable mandate"),
    ];
    for (from, to, why) in cases {
        bench.site.write("mandate.toml", MANDATE.replace(from, to));
        bench.refuses(&request, RefusalKind::Mandate, why).await;
    }
    bench.site.write(
        "mandate.toml",
        MANDATE.replace("150", "69").replace("100000", "139"),
    );
    assert!(bench.client.approve(request.intent).await.is_err());
    bench
        .refuses(&request, RefusalKind::NeedsApproval, "threshold")
        .await;
    Client(bench.site.path("admin.sock"))
        .approve(request.intent)
        .await
        .unwrap();
    let signed = bench.sign(&request).await.unwrap();

    drop(bench.signer);
    let log = std::fs::read_to_string(bench.site.path("audit.log")).unwrap();
    bench.site.write("audit.log", log.clone() + "half a li");
    bench.signer = bench.site.spawn_signer();
    eventually("the signer", async || bench.client.status().await.is_ok()).await;
    assert_eq!(
        bench.sign(&request).await.unwrap().transaction,
        signed.transaction
    );
    let other = bench.build(Core).await;
    let other_bytes = Request {
        intent: request.intent,
        transaction: other.transaction.clone(),
    };
    bench
        .refuses(&other_bytes, RefusalKind::Mismatch, "already signed")
        .await;
    bench
        .refuses(&other, RefusalKind::Mandate, "last 24 hours to $140.00")
        .await;
    bench
        .command("signer verify audit.log")
        .await
        .succeeded()
        .printed(&["1 of them signatures"]);
    bench
        .site
        .write("edited.log", log.replacen("70.00", "7.00", 1));
    bench
        .command("signer verify edited.log")
        .await
        .failed_with(&["line 1 does not follow"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sponsors_signature_is_kept_and_its_lookup_table_resolved() {
    let site = Site::trading(BUY, "auto").await;
    site.world().faults.sponsored = true;
    let _processes = site.run_trading().await;
    let mint = site.list("Unlisted sponsor", 70);
    assert_reason(&site, mint, TradeState::Failed, "`sponsors`").await;
    site.command(&["trades"]).await.printed(&["HALTED"]);
    site.command(&["resume"]).await.succeeded();
    site.world().expire_blockhashes();
    site.write(
        "mandate.toml",
        format!("{MANDATE}sponsors = ['{}']", site.world().sponsor()),
    );
    let sponsored = site.list("Sponsored", 70);
    let trade = site.trade(sponsored, TradeState::Confirmed).await;
    assert_eq!(trade.lamports, Some(0));
    assert_eq!(site.usdc(), FUNDS - 70 * USD);
}

#[tokio::test]
async fn a_key_that_others_can_read_is_refused() {
    let site = Site::trading(BUY, "auto").await;
    std::fs::set_permissions(
        site.path("wallet.json"),
        std::fs::Permissions::from_mode(0o640),
    )
    .unwrap();
    site.spawn_signer()
        .finish()
        .await
        .failed_with(&["another user can read this key"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_for_less_or_to_another_account_is_refused() {
    let mut site = Site::trading(BUY, "auto").await;
    let mint = site.card("Mine", Core);
    let wallet = site.world().wallet;
    site.world().transfer(mint, wallet);
    site.bid(mint, "bidder", 90);
    site.configure(&format!("trading.sellable = ['{mint}']"));
    site.write("mandate.toml", format!("{MANDATE}sellable.{mint} = 80"));
    let _processes = site.run_trading().await;
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
    let cases: [(&str, Tamper); 3] = [
        ("its price is", |all| all[1].data[11] -= 1),
        ("does not fit SellerUsdc", |all| {
            all[1].accounts[11].pubkey = address("another account")
        }),
        ("does not fit Buyer", |all| {
            all[1].accounts[1].pubkey = address("another bidder")
        }),
    ];
    for (why, tamper) in cases {
        site.world().faults.tamper = Some(tamper);
        site.command(&["sell", &mint.to_string(), "--min-price", "90"])
            .await
            .failed_with(&[why]);
        site.command(&["resume"]).await.succeeded();
    }
    assert!(site.owns(mint));
}

#[tokio::test]
async fn an_unresolved_lookup_table_and_a_crowd_of_signers_are_refused() {
    let bench = Bench::new().await;
    let wallet = Address(bench.site.world().wallet.to_bytes());
    bench.site.world().faults.sponsored = true;
    let Request {
        intent,
        transaction: base64,
    } = bench.build(Core).await;
    let offline = signer::inspect(
        &signer::parse(&base64).unwrap(),
        &Default::default(),
        wallet,
        &intent,
        &Default::default(),
    );
    assert!(offline.unwrap_err().why.contains("lookup table"));
    bench.site.world().faults.tamper = Some(|all| {
        all[1].accounts[1] = AccountMeta::new(address("a"), true);
        all[1].accounts[2] = AccountMeta::new(address("b"), true);
    });
    bench
        .refuses(&bench.build(Core).await, RefusalKind::Mismatch, "too many")
        .await;
}
