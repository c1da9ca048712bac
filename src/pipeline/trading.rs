//! The trader, which runs in the notifier role.

use std::sync::Arc;

use trader::{GrailSwapRoute, Mode, TradeError, Trader};
use venues::collectorcrypt::CollectorCrypt;

use super::{Shared, task_group::TaskGroup};

pub fn start(delivery: &mut TaskGroup, shared: &Arc<Shared>) {
    delivery.keep("the trader", Some(&shared.leases), shared.task(trade));
}

/// It is stopped wherever it stands, which a crash could do too.
async fn trade(shared: Arc<Shared>) -> Result<(), TradeError> {
    let Shared {
        config,
        http,
        node,
        desk,
        health,
        ..
    } = &*shared;
    let signer = config
        .trading
        .signer_socket
        .clone()
        .filter(|_| config.trading.mode != Mode::Paper)
        .map(signer::Client);
    let trader = Trader {
        desk: desk.clone(),
        node: node.clone(),
        health: health.clone(),
        catalogue: config
            .collectorcrypt
            .enabled
            .then(|| CollectorCrypt::new(http.clone(), &config.collectorcrypt)),
        live: config
            .grailswap_client(http, &desk.store)
            .zip(signer)
            .map(|(grailswap, signer)| GrailSwapRoute { grailswap, signer }),
        holds_changed: Default::default(),
    };
    trader.run().await
}
