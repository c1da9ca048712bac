//! The notifier role: a worker for each channel, Telegram's buttons, and the watch on the sources.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use ingest::SourceReport;
use market::{
    Alert, AlertKind,
    time::{self, Timestamp},
};
use notifier::{Buttons, Channel, ChatCourier, ConsoleStyle, Courier, Destination, Postbox, Relay};
use store::{RoutedAlert, Routes, StoreError};
use telemetry::SourceState;
use tokio::time::{Instant, sleep};

use super::{Shared, stage::Stage};

const REPORTED_DOWN: &str = "health:reported_down";

pub fn start(delivery: &mut Stage, shared: &Arc<Shared>, console: ConsoleStyle) {
    let Shared { config, sink, http, leases, desk, .. } = &**shared;
    let relay = config.routes().relay.map(|id| (id, Arc::new(Relay(sink.bus.clone())) as Arc<dyn Channel>));
    let own = relay
        .into_iter()
        .chain([(Routes::TRADER.to_owned(), Arc::new(desk.clone()) as _)])
        .map(|(id, channel)| (id, None, Destination::Direct(channel)));
    let configured = config
        .channels()
        .into_iter()
        .map(|channel| (channel.id.clone(), Some(channel.clone()), channel.connect(http, console)));
    for (id, settings, destination) in configured.chain(own) {
        let (name, store, routes) = (format!("channel {id}"), sink.store.clone(), config.routes());
        let postbox = {
            let settings = settings.clone();
            move || Postbox::new(&id, settings.clone(), store.clone(), routes.clone())
        };
        // It makes the channel's metrics, which a standby must show too.
        drop(postbox());
        // One replica serves a channel at a time, which keeps it inside its rate.
        match (destination, settings) {
            (Destination::Chat(chat), Some(settings)) => delivery.supervise(&name, Some(leases), move |stop| {
                let courier = ChatCourier::new(postbox(), chat.clone(), &settings);
                async move { courier.run(&stop).await }
            }),
            (Destination::Direct(channel), _) => delivery.on(&shared.fast_lane, |stage| {
                stage.supervise(&name, Some(leases), move |stop| {
                    let courier = Courier::new(postbox(), channel.clone());
                    async move { courier.run(&stop).await }
                })
            }),
            (Destination::Chat(_), None) => {}
        }
    }
    for buttons in
        Buttons::for_channels(&config.channels(), http, &sink.store, Arc::new(desk.clone())).into_iter().map(Arc::new)
    {
        delivery.keep(&buttons.name(), Some(leases), move || {
            let buttons = buttons.clone();
            async move { buttons.run().await }
        });
    }
    delivery.keep("the watch", Some(leases), shared.task(watch));
}

/// Tells the channels of a source that stays down, and tells an outside monitor that we are not.
async fn watch(shared: Arc<Shared>) -> Result<(), StoreError> {
    let Shared { config, sink, http, .. } = &*shared;
    let (store, started) = (&sink.store, Timestamp::now());
    let (mut reported, mut beat_due): (BTreeSet<String>, _) =
        (store.checkpoint(REPORTED_DOWN).await?.unwrap_or_default(), Instant::now());
    loop {
        sleep(Duration::from_secs(1)).await;
        let report = SourceReport::stored(store).await?;
        for (name, status) in &report.sources {
            let is_stale = status.state == SourceState::Down
                && time::between(status.since.max(started), Timestamp::now()) >= config.stale_after;
            let (kind, news) = match status.state {
                _ if is_stale && reported.insert(name.clone()) => (
                    AlertKind::HealthDown,
                    format!("{name} is down, and gives no alerts: {}", status.cause.as_deref().unwrap_or_default()),
                ),
                SourceState::Up if reported.remove(name) => (AlertKind::HealthUp, format!("{name} is back")),
                _ => continue,
            };
            let alert = Alert::notice(kind, &format!("{name} {}", status.since), news);
            store
                .save_and_raise(REPORTED_DOWN, &reported, &[RoutedAlert { alert, channels: config.routes().to(None) }])
                .await?;
        }
        let is_alive =
            report.sources.is_empty() || report.sources.values().any(|status| status.state == SourceState::Up);
        if let Some(url) = config.heartbeat_url.as_ref().filter(|_| is_alive && Instant::now() >= beat_due) {
            beat_due = Instant::now() + config.heartbeat_interval;
            if sink.bus.check().await.is_ok() {
                let beat =
                    venues::http::send(http.get(url.expose().clone()), "the heartbeat's receiver", 1 << 16).await;
                if let Err(error) =
                    beat.and_then(
                        |reply| if reply.status.is_success() { Ok(()) } else { Err(reply.refused(None, "", None)) },
                    )
                {
                    tracing::warn!("{error}");
                }
            }
        }
    }
}
