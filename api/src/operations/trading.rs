//! The ledger, the halt and the approval queue.

use market::{Action, Address, Origin, TradeState, Usdc};
use serde_json::json;
use trader::{Mode, TradeRequest};

use super::{Nothing, input, page_size};
use crate::{Level, Module, Operation, Service, registry::Reply};

pub(super) fn ledger() -> Module {
    Module {
        id: "ledger",
        category: "trading",
        depends_on: &["agent"],
        expected_tools: &["list_trades", "halt"],
        applies: |_, _| true,
        operations: vec![
            Operation::new(
                "list_trades",
                "GET /trades",
                "Trades, newest first, with positions and profit.",
                "trades:array next:integer|null mode:string halt:object|null real:object \
                 paper:object",
                list,
            ),
            Operation::new(
                "halt",
                "POST /halt",
                "Stops all trading. Only a person can resume it.",
                "halt:object",
                halt,
            )
            .changing()
            .harmless(),
            Operation::new(
                "resume",
                "POST /resume",
                "Starts trading again after a halt.",
                "",
                resume,
            )
            .for_people(),
            Operation::new(
                "decide",
                "POST /trades/decide",
                "Approves or rejects a proposed trade. Above the mandate's threshold the signer's \
                 admin must approve it too.",
                "trade:object",
                decide,
            )
            .for_people(),
        ],
    }
}

pub(super) fn proposals() -> Module {
    Module {
        id: "proposals",
        category: "trading",
        depends_on: &["ledger", "market"],
        expected_tools: &["propose_trade"],
        applies: |level, mode| level == Level::Operate && mode != Mode::Paper,
        operations: vec![
            Operation::new(
                "propose_trade",
                "POST /trades",
                "Puts a trade in the approval queue. Nothing happens until a person approves it.",
                "trade:object",
                propose,
            )
            .changing()
            .with_signer(),
        ],
    }
}

input!(Paged {
    /// The `next` of the page before.
    before: Option<i64>,
    limit: Option<u32>,
});

async fn list(service: Service, _: Level, Paged { before, limit }: Paged) -> Reply {
    let (mut trades, made) = (
        service
            .store
            .trades(before.unwrap_or(i64::MAX), page_size(limit))
            .await?,
        service.store.made_trades(None).await?,
    );
    let next = trades
        .last()
        .map(|trade| trade.created_at.as_microsecond())
        .filter(|_| trades.len() == page_size(limit) as usize);
    // One that waits for a person must not slip off the first page.
    let older_open = service
        .store
        .open_trades()
        .await?
        .into_iter()
        .map(|record| record.trade)
        .filter(|open| before.is_none() && trades.iter().all(|shown| shown.id != open.id));
    trades.extend(older_open.collect::<Vec<_>>());
    let [real, paper] =
        [TradeState::Confirmed, TradeState::Paper].map(|state| trader::positions(&made, state));
    Ok(
        json!({"trades": trades, "next": next, "mode": service.desk.settings.mode, "halt": service.desk.halted().await?, "real": real, "paper": paper}),
    )
}

input!(Reason { reason: Option<String>, });

async fn halt(service: Service, _: Level, Reason { reason }: Reason) -> Reply {
    Ok(
        json!({"halt": service.desk.halt(reason.as_deref().filter(|reason| !reason.trim().is_empty()).unwrap_or("halted through the API")).await?}),
    )
}

async fn resume(service: Service, _: Level, _: Nothing) -> Reply {
    Ok(service.desk.resume().await.map(|()| json!({}))?)
}

input!(Decision {
    id: String,
    approve: bool
});

async fn decide(service: Service, _: Level, Decision { id, approve }: Decision) -> Reply {
    Ok(json!({"trade": service.desk.decide(&id, approve, "a person on the board").await?}))
}

input!(Terms {
    /// buy, accept_bid or flip.
    action: Action as "String",
    mint: Address as "String",
    /// The most to pay. For accept_bid, the least bid to take, before the fee.
    price_usdc: Usdc as "String",
});

impl Terms {
    pub(super) fn order(&self) -> TradeRequest {
        TradeRequest {
            action: self.action,
            mint: self.mint,
            price: self.price_usdc,
        }
    }
}

async fn propose(service: Service, _: Level, terms: Terms) -> Reply {
    Ok(json!({"trade": service.desk.place(terms.order(), Origin::Agent).await?}))
}
