//! Rules on the trades that others propose.

use market::{Alert, AlertKind, Card, Event, Percent, Proposal, Side, Usdc};

use crate::driver::{Driver, MINT, SELLER, at, usdc};

const GOOD: &str = "[[rule]]\nid = 'good'\non = 'proposal'\nmin_value_ratio_pct = 120";

/// Someone offers a card of this value for $100, until second 60.
fn propose(second: i64, value: &str) -> Vec<Alert> {
    let card = Card {
        insured_usdc: Some(usdc(value)),
        ..Card::default()
    };
    let proposal = Proposal {
        id: "p1".into(),
        from: None,
        from_wallet: Some(SELLER),
        expires_at: Some(at(60)),
        get: Side {
            cards: vec![(Some(MINT), card)],
            usdc: Some(Usdc::ZERO),
        },
        give: Side {
            cards: Vec::new(),
            usdc: Some(usdc("100")),
        },
    };
    Driver::new(GOOD).step(at(second), Event::Proposal(Box::new(proposal)))
}

#[test]
fn a_good_proposal_alerts_under_one_id_until_it_expires() {
    let alert = propose(0, "120").remove(0);
    assert_eq!(alert.kind, AlertKind::Proposal);
    assert_eq!(alert.data.mint, Some(MINT));
    let details = alert.data.proposal.unwrap();
    assert_eq!(details.value_ratio_pct, Some(Percent::whole(120)));

    assert_eq!(propose(59, "120")[0].id, alert.id);
    assert!(propose(60, "120").is_empty());
    assert!(propose(0, "119.99").is_empty());
}
