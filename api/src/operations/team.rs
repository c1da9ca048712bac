//! Silences and claims.

use market::Address;
use serde_json::json;
use store::Muted;

use super::{Nothing, input};
use crate::{Level, Module, Operation, Service, registry::Reply, service::Failure};

pub(super) fn module() -> Module {
    Module {
        id: "team",
        category: "alerts",
        depends_on: &["market"],
        expected_tools: &["list_silences", "silence"],
        applies: |_, _| true,
        operations: vec![
            Operation::new(
                "list_silences",
                "GET /silences",
                "The silences in force.",
                "silences:array",
                list,
            ),
            Operation::new(
                "silence",
                "POST /silences",
                "Stops the alerts of one rule, card or seller for a while. Trading goes on.",
                "silence:object",
                add,
            )
            .changing()
            .harmless(),
            Operation::new(
                "end_silence",
                "POST /silences/end",
                "Ends a silence.",
                "",
                end,
            )
            .for_people()
            .harmless(),
            Operation::new(
                "claim",
                "POST /claims",
                "Claims a card for an hour. The reply names whoever was first.",
                "mint:string by:string at:string",
                claim,
            )
            .for_people()
            .harmless(),
        ],
    }
}

async fn list(service: Service, _: Level, _: Nothing) -> Reply {
    Ok(json!({"silences": service.store.silences().await?}))
}

input!(NewSilence {
    rule: Option<String>,
    card: Option<Address> as "Option<String>",
    seller: Option<Address> as "Option<String>",
    /// Such as 30m, 8h or 7d.
    span: String,
});

async fn add(
    service: Service,
    _: Level,
    NewSilence {
        rule,
        card,
        seller,
        span,
    }: NewSilence,
) -> Reply {
    if rule.as_ref().is_some_and(|id| id.chars().count() > 100) {
        return Err(Failure::invalid("a rule's id has at most 100 characters"));
    }
    let targets: Vec<_> = [
        rule.map(Muted::Rule),
        card.map(Muted::Card),
        seller.map(Muted::Seller),
    ]
    .into_iter()
    .flatten()
    .collect();
    let Ok([target]) = <[Muted; 1]>::try_from(targets) else {
        return Err(Failure::invalid("give one of `rule`, `card` and `seller`"));
    };
    let span = net::settings::parse_duration(&span).map_err(Failure::invalid)?;
    Ok(json!({"silence": service.store.silence(target, span, "the API").await?}))
}

input!(Ending { id: String });

async fn end(service: Service, _: Level, Ending { id }: Ending) -> Reply {
    service
        .store
        .end_silence(&id)
        .await?
        .then(|| json!({}))
        .ok_or_else(|| Failure::new("not_found", "there is no such silence"))
}

input!(Claim { mint: Address as "String", by: String, });

async fn claim(service: Service, _: Level, Claim { mint, by }: Claim) -> Reply {
    service.state_of(mint).await?;
    Ok(json!(service.store.claim_deal(mint, &by).await?))
}
