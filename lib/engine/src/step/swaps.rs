//! The rules on card-for-card trades: `proposal`, and the unlisted half of `trade_match`.
//!
//! Neither needs memory. The same thing seen again gives the same alert id, which the outbox holds
//! once.

use market::{
    Address, Alert, AlertId, AlertKind, Availability, Card, Context, MatchData, Percent, Proposal,
    ProposalData, Side, SideData, Source, Target, TradeMatches, Tradeable, Usdc, ValuedCard,
    time::Timestamp,
};

use super::Output;
use crate::{Rule, RuleSet, Subject, value_gap};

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
    let Some(rule) = rules.get(&target.rule) else {
        return;
    };
    if !rule.seeks(Availability::Unlisted) {
        return;
    }
    let mut ranked = Vec::new();
    for found in cards {
        let is_users = found
            .owner
            .is_some_and(|owner| context.wallets.contains(&owner));
        if is_users || Some(found.mint) == target.mint {
            continue;
        }
        if let Some(gap) = value_gap(&found.card, value, rule.tolerance())
            && rule.conditions_hold(&Subject::new(found.mint, &found.card, None))
        {
            ranked.push((gap, found));
        }
    }
    ranked.sort_by_key(|(gap, found)| (*gap, found.mint));
    ranked.truncate(rule.closest());
    for (_, found) in ranked {
        output
            .alerts
            .push(unlisted_alert(rule, found, &target, value, now));
    }
}

fn unlisted_alert(
    rule: &Rule,
    found: Tradeable,
    target: &Target,
    value: Usdc,
    now: Timestamp,
) -> Alert {
    let id = AlertId {
        rule: &rule.id,
        mint: Some(found.mint),
        seller: found.owner,
        detail: "unlisted",
        ..AlertId::default()
    };
    let mut data = rule.alert_data(found.mint, &found.card, Source::GrailSwap);
    data.standing = true;
    data.trade_match = match_data(
        Availability::Unlisted,
        &found.card,
        target,
        value,
        found.owner,
    );
    if let Some(details) = &mut data.trade_match {
        details.proposal_arguments = found.proposal_arguments;
    }
    Alert {
        id: id.hash(),
        kind: AlertKind::TradeMatch,
        created_at: now,
        data,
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
    for rule in rules.rules() {
        if rule.kind() != AlertKind::Proposal {
            continue;
        }
        let matching = offered.iter().find(|(mint, card)| {
            rule.conditions_hold(&Subject::of_proposal(*mint, card, proposal))
        });
        if let Some((mint, card)) = matching {
            output
                .alerts
                .push(proposal_alert(rule, proposal, *mint, card, now));
        }
    }
}

/// `card` is the first of those offered that matches the rule.
fn proposal_alert(
    rule: &Rule,
    proposal: &Proposal,
    mint: Option<Address>,
    card: &Card,
    now: Timestamp,
) -> Alert {
    let id = AlertId {
        rule: &rule.id,
        detail: &proposal.id,
        ..AlertId::default()
    };
    // Its owner may hide the mint, so the two keys that come from it are set again.
    let mut data = rule.alert_data(mint.unwrap_or(Address([0; 32])), card, Source::GrailSwap);
    data.mint = mint;
    data.url = GRAILSWAP.into();
    data.proposal = Some(Box::new(proposal_data(proposal)));
    Alert {
        id: id.hash(),
        kind: AlertKind::Proposal,
        created_at: now,
        data,
    }
}

fn proposal_data(proposal: &Proposal) -> ProposalData {
    let value_ratio_pct = match proposal.ratio() {
        // A gift has no ratio to show.
        Some(Percent::MAX) | None => None,
        Some(ratio) => Some(ratio.rounded()),
    };
    ProposalData {
        id: proposal.id.clone(),
        from: proposal.from.clone(),
        from_wallet: proposal.from_wallet,
        expires_at: proposal.expires_at,
        get: side_data(&proposal.get),
        give: side_data(&proposal.give),
        value_ratio_pct,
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
