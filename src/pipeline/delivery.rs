//! The notifier role: a worker for each channel, the chats' buttons, the watch on health, and the
//! trader.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use control::Control;
use futures::{FutureExt, future::BoxFuture};
use market::{Address, Alert};
use notifier::{
    ButtonActions, Buttons, ChannelOutbox, ChannelSettings, Chat, ChatWorker, ConsoleStyle,
    DeliveryWorker, Destination, DirectSender, HealthWatch, Relay,
};
use rules::FirstAttempt;
use store::{ChannelRouting, Muted, Outcome, StoreError};
use trader::{GrailSwapRoute, Mode, TradeError, Trader};
use venues::collectorcrypt::CollectorCrypt;

use super::{shared::Shared, task_group::TaskGroup};

/// The channels that can take a first attempt from the rules, by id.
#[derive(Default)]
struct DirectChannels(HashMap<String, Arc<DirectSender>>);

impl FirstAttempt for DirectChannels {
    fn start(
        &self,
        channel: &str,
        alert: &Alert,
        is_written: BoxFuture<'static, bool>,
    ) -> Option<BoxFuture<'static, Outcome>> {
        Some(
            self.0
                .get(channel)?
                .first_attempt(alert, is_written)?
                .boxed(),
        )
    }
}

/// A chat's buttons do what the board's do.
struct ControlButtons(Control);

#[async_trait]
impl ButtonActions for ControlButtons {
    async fn claim(&self, mint: Address, who: &str) -> Result<String, String> {
        let claim = self
            .0
            .claim_card(mint, who)
            .await
            .map_err(|error| error.to_string())?;
        Ok(claim.by)
    }

    async fn mute(&self, mint: Address, span: Duration, who: &str) -> Result<(), String> {
        let silence = self.0.silence_target(Muted::Card(mint), span, who).await;
        silence.map(drop).map_err(|error| error.to_string())
    }

    async fn approve(&self, trade: &str, who: &str) -> Result<(), String> {
        let trade = self.0.decide_trade(trade, true, who).await;
        trade.map(drop).map_err(|error| error.to_string())
    }
}

/// Returns the way to the channels that take a first attempt.
pub fn start(
    tasks: &mut TaskGroup,
    shared: &Arc<Shared>,
    console: ConsoleStyle,
) -> Arc<dyn FirstAttempt> {
    let Shared {
        setup, store, http, ..
    } = &**shared;
    let leases = Some(&shared.leases);
    let mut direct = DirectChannels::default();
    for settings in &setup.channels {
        let id = &settings.id;
        let outbox = ChannelOutbox::new(id, Some(settings.clone()), store.clone(), setup.routing());
        match settings.connect(http, console) {
            Destination::Chat(chat) => start_chat(tasks, shared, outbox, chat, settings.clone()),
            Destination::Direct(channel) => {
                let sender = start_direct(tasks, shared, id, DirectSender::new(outbox, channel));
                direct.0.insert(id.clone(), sender);
            }
        }
        // With no lease, since leases are in the store too.
        let health = shared.installation.health.clone();
        tasks.spawn(notifier::watch_store(
            health,
            settings.connect(http, console),
            shared.config.stale_after,
        ));
    }
    if let Some(id) = setup.routing().relay {
        let outbox = ChannelOutbox::new(&id, None, store.clone(), setup.routing());
        let relay = Arc::new(Relay(shared.bus.clone()));
        start_direct(tasks, shared, &id, DirectSender::new(outbox, relay));
    }

    let actions = Arc::new(ControlButtons(shared.control.clone()));
    for buttons in Buttons::for_channels(&setup.channels, http, actions) {
        let buttons = Arc::new(buttons);
        tasks.keep(&buttons.name(), leases, move || {
            let buttons = buttons.clone();
            async move { buttons.run().await }
        });
    }
    tasks.keep("the watch", leases, shared.task(watch_health));
    tasks.keep(
        &lease_of(ChannelRouting::TRADER),
        leases,
        shared.task(open_trades),
    );
    tasks.keep("the trader", leases, shared.task(trade));
    Arc::new(direct)
}

/// One replica serves a channel at a time, which keeps it inside its rate.
fn lease_of(channel: &str) -> String {
    format!("channel {channel}")
}

fn start_chat(
    tasks: &mut TaskGroup,
    shared: &Shared,
    outbox: ChannelOutbox,
    chat: Arc<dyn Chat>,
    settings: ChannelSettings,
) {
    let outbox = Arc::new(outbox);
    tasks.supervise(&lease_of(&settings.id), Some(&shared.leases), move |stop| {
        let worker = ChatWorker::new(outbox.clone(), chat.clone(), &settings);
        async move { worker.run(&stop).await }
    });
}

fn start_direct(
    tasks: &mut TaskGroup,
    shared: &Shared,
    id: &str,
    sender: DirectSender,
) -> Arc<DirectSender> {
    let sender = Arc::new(sender);
    let for_workers = sender.clone();
    let _on_fast_lane = shared.fast_lane.enter();
    tasks.supervise(&lease_of(id), Some(&shared.leases), move |stop| {
        let worker = DeliveryWorker::new(for_workers.clone());
        async move { worker.run(&stop).await }
    });
    sender
}

async fn watch_health(shared: Arc<Shared>) -> Result<(), StoreError> {
    let config = &shared.config;
    let watch = HealthWatch {
        installation: shared.installation.clone(),
        channels: shared.setup.channels.clone(),
        routing: shared.setup.routing(),
        stale_after: config.stale_after,
        heartbeat_url: config.heartbeat_url.clone(),
        heartbeat_interval: config.heartbeat_interval,
        http: shared.http.clone(),
    };
    watch.run().await
}

async fn open_trades(shared: Arc<Shared>) -> Result<(), TradeError> {
    trader::take_matches(&shared.setup.trade_service(&shared.store)).await
}

/// It is stopped wherever it stands, which a crash could do too.
async fn trade(shared: Arc<Shared>) -> Result<(), TradeError> {
    let Shared {
        setup, store, http, ..
    } = &*shared;
    let mut route = None;
    if setup.trading.mode != Mode::Paper
        && let Some(socket) = setup.trading.signer_socket.clone()
        && let Some(grailswap) = setup.grailswap_client(http, store)
    {
        route = Some(GrailSwapRoute {
            grailswap,
            signer: signer::Client(socket),
        });
    }
    let mut catalogue = None;
    if setup.collectorcrypt.enabled {
        catalogue = Some(CollectorCrypt::new(http.clone(), &setup.collectorcrypt));
    }
    let trader = Trader {
        service: setup.trade_service(store),
        node: shared.node.clone(),
        health: shared.installation.health.clone(),
        catalogue,
        route,
        holds_changed: Default::default(),
    };
    trader.run().await
}
