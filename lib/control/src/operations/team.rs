//! What people set as they work: silences, and claims on deals.

use std::time::Duration;

use market::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{DealClaim, Muted, Silence};

use super::Done;
use crate::{Control, ControlError, Result};

const LONGEST_RULE_ID: usize = 100;

#[derive(Serialize, JsonSchema)]
pub struct SilenceList {
    /// Those in force.
    pub silences: Vec<Silence>,
}

/// Give one of `rule`, `card` and `seller`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    /// A rule's id.
    pub rule: Option<String>,
    /// A card's mint.
    pub card: Option<Address>,
    /// A seller's wallet.
    pub seller: Option<Address>,
    /// Such as 30m, 8h or 7d.
    pub span: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SilenceReply {
    pub silence: Silence,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceId {
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewClaim {
    pub mint: Address,
    /// The name to show to the others.
    pub by: String,
}

impl Control {
    pub async fn list_silences(&self) -> Result<SilenceList> {
        let silences = self.store.silences().await?;
        Ok(SilenceList { silences })
    }

    pub async fn silence(&self, request: NewSilence, who: &str) -> Result<SilenceReply> {
        if let Some(id) = &request.rule
            && id.chars().count() > LONGEST_RULE_ID
        {
            return Err(ControlError::invalid(
                "a rule's id has at most 100 characters",
            ));
        }
        let target = one_target(request.rule, request.card, request.seller)?;
        let span = net::settings::parse_duration(&request.span).map_err(ControlError::invalid)?;
        let silence = self.silence_target(target, span, who).await?;
        Ok(SilenceReply { silence })
    }

    pub async fn silence_target(
        &self,
        target: Muted,
        span: Duration,
        who: &str,
    ) -> Result<Silence> {
        Ok(self.store.silence(target, span, who).await?)
    }

    pub async fn end_silence(&self, silence: SilenceId) -> Result<Done> {
        if self.store.end_silence(&silence.id).await? {
            Ok(Done {})
        } else {
            Err(ControlError::not_found("there is no such silence"))
        }
    }

    /// For a mint that someone typed, which may be no card's.
    pub async fn claim(&self, claim: NewClaim) -> Result<DealClaim> {
        self.known_card(claim.mint).await?;
        self.claim_card(claim.mint, &claim.by).await
    }

    /// The first to ask has the card for an hour. Returns the claim that holds, whoever's it is.
    pub async fn claim_card(&self, mint: Address, who: &str) -> Result<DealClaim> {
        Ok(self.store.claim_deal(mint, who).await?)
    }
}

/// What to silence, of which exactly one must be given.
pub fn one_target(
    rule: Option<String>,
    card: Option<Address>,
    seller: Option<Address>,
) -> Result<Muted> {
    match (rule, card, seller) {
        (Some(id), None, None) => Ok(Muted::Rule(id)),
        (None, Some(mint), None) => Ok(Muted::Card(mint)),
        (None, None, Some(wallet)) => Ok(Muted::Seller(wallet)),
        _ => Err(ControlError::invalid(
            "give one of `rule`, `card` and `seller`",
        )),
    }
}
