//! The rules on card-for-card trades: `proposal`, and the unlisted half of `trade_match`.
//!
//! Neither needs memory. The same thing seen again gives the same alert id, which the outbox holds
//! once.

use market::{
    Address, Alert, AlertData, AlertId, AlertKind, Availability, Card, Context, MatchData, Percent,
    Proposal, ProposalData, Side, SideData, Source, Target, TradeMatches, Tradeable, Usdc,
    ValuedCard, time::Timestamp,
};

use super::Output;
use crate::{RuleSet, Subject};

/// Where proposals are answered.
const GRAILSWAP: &str = "https://www.grailswap.io";

pub(super) fn match_data(
    availability: Availability,
    card: &Card,
    target: &Target,
    target_value_usdc: Usdc,
    owner: Option<Address>,
) -> Option<Box<MatchData>> {
    Some(Box::new(MatchData {
        availability,
        value_usdc: card.trade_value()?,
        by_market_value: card.insured_usdc.is_none(),
        target_mint: target.mint,
        target_value_usdc,
        owner,
        proposal_arguments: None,
    }))
}

pub(super) fn pick_unlisted(
    rules: &RuleSet,
    context: &Context,
    matches: TradeMatches,
    now: Timestamp,
    output: &mut Output,
) {
    let TradeMatches {
        target,
        value,
        cards,
    } = matches;
    let Some(rule) = rules
        .get(&target.rule)
        .filter(|rule| rule.seeks(Availability::Unlisted))
    else {
        return;
    };
    let ranked = |found: Tradeable| {
        let is_mine = Some(found.mint) == target.mint
            || found
                .owner
                .is_some_and(|owner| context.wallets.contains(&owner));
        let gap = crate::value_gap(&found.card, value, rule.tolerance())?;
        (!is_mine && rule.conditions_hold(&Subject::new(found.mint, &found.card, None)))
            .then_some(((gap, found.mint), found))
    };
    let mut cards: Vec<_> = cards.into_iter().filter_map(ranked).collect();
    cards.sort_by_key(|(rank, _)| *rank);
    for (
        _,
        Tradeable {
            mint,
            card,
            owner,
            proposal_arguments,
        },
    ) in cards.into_iter().take(rule.closest())
    {
        let trade_match =
            match_data(Availability::Unlisted, &card, &target, value, owner).map(|data| {
                Box::new(MatchData {
                    proposal_arguments,
                    ..*data
                })
            });
        let id = AlertId {
            rule: &rule.id,
            mint: Some(mint),
            seller: owner,
            detail: "unlisted",
            ..AlertId::default()
        };
        let data = AlertData {
            trade_match,
            standing: true,
            ..rule.alert_data(mint, &card, Source::GrailSwap)
        };
        output.alerts.push(Alert {
            id: id.hash(),
            kind: AlertKind::TradeMatch,
            created_at: now,
            data,
        });
    }
}

pub(super) fn evaluate_proposal(
    rules: &RuleSet,
    proposal: &Proposal,
    now: Timestamp,
    output: &mut Output,
) {
    if proposal.expires_at.is_some_and(|expiry| expiry <= now) {
        return;
    }
    let cash_only = [(None, Card::default())];
    let offered = if proposal.get.cards.is_empty() {
        &cash_only
    } else {
        proposal.get.cards.as_slice()
    };
    for rule in rules
        .rules()
        .iter()
        .filter(|rule| rule.kind() == AlertKind::Proposal)
    {
        let passes = |(mint, card): &&(Option<Address>, Card)| {
            rule.conditions_hold(&Subject::of_proposal(*mint, card, proposal))
        };
        let Some((mint, card)) = offered.iter().find(passes) else {
            continue;
        };
        let about = rule.alert_data(mint.unwrap_or(Address([0; 32])), card, Source::GrailSwap);
        let details = ProposalData {
            id: proposal.id.clone(),
            from: proposal.from.clone(),
            from_wallet: proposal.from_wallet,
            expires_at: proposal.expires_at,
            get: side_data(&proposal.get),
            give: side_data(&proposal.give),
            value_ratio_pct: proposal
                .ratio()
                .filter(|ratio| *ratio != Percent::MAX)
                .map(Percent::rounded),
        };
        output.alerts.push(Alert {
            id: AlertId {
                rule: &rule.id,
                detail: &proposal.id,
                ..AlertId::default()
            }
            .hash(),
            kind: AlertKind::Proposal,
            created_at: now,
            data: AlertData {
                mint: *mint,
                proposal: Some(Box::new(details)),
                url: GRAILSWAP.into(),
                ..about
            },
        });
    }
}

fn side_data(side: &Side) -> SideData {
    let valued = |(mint, card): &(Option<Address>, Card)| ValuedCard {
        mint: *mint,
        name: card.name.clone(),
        value_usdc: card.trade_value(),
    };
    SideData {
        cards: side.cards.iter().map(valued).collect(),
        usdc: side.usdc,
        value_usdc: side.value(),
    }
}
