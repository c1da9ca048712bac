//! The way by which a real trade reaches the chain.

use venues::grailswap::GrailSwap;

/// GrailSwap builds each transaction and relays it. The signer checks and signs it in between.
pub struct GrailSwapRoute {
    pub grailswap: GrailSwap,
    pub signer: signer::Client,
}
