//! The notifier role: a worker for each channel, Telegram's buttons, and the watch on health.

use std::sync::Arc;

use notifier::{
    Buttons, Channel, ChannelOutbox, ChatWorker, ConsoleStyle, DeliveryWorker, Destination, Relay,
};
use store::ChannelRouting;

use super::{Shared, task_group::TaskGroup, watch};

pub fn start(delivery: &mut TaskGroup, shared: &Arc<Shared>, console: ConsoleStyle) {
    let Shared {
        config,
        publisher,
        http,
        leases,
        desk,
        ..
    } = &**shared;
    let relay = config.routes().relay.map(|id| {
        (
            id,
            Arc::new(Relay(publisher.bus.clone())) as Arc<dyn Channel>,
        )
    });
    let own = relay
        .into_iter()
        .chain([(
            ChannelRouting::TRADER.to_owned(),
            Arc::new(desk.clone()) as _,
        )])
        .map(|(id, channel)| (id, None, Destination::Direct(channel)));
    let configured = config.channels().into_iter().map(|channel| {
        (
            channel.id.clone(),
            Some(channel.clone()),
            channel.connect(http, console),
        )
    });
    for (id, settings, destination) in configured.chain(own) {
        let (name, store, routes) = (
            format!("channel {id}"),
            publisher.store.clone(),
            config.routes(),
        );
        let postbox = {
            let settings = settings.clone();
            move || ChannelOutbox::new(&id, settings.clone(), store.clone(), routes.clone())
        };
        // It makes the channel's metrics, which a standby must show too.
        drop(postbox());
        // One replica serves a channel at a time, which keeps it inside its rate.
        match (destination, settings) {
            (Destination::Chat(chat), Some(settings)) => {
                delivery.supervise(&name, Some(leases), move |stop| {
                    let courier = ChatWorker::new(postbox(), chat.clone(), &settings);
                    async move { courier.run(&stop).await }
                })
            }
            (Destination::Direct(channel), _) => delivery.on(&shared.fast_lane, |stage| {
                stage.supervise(&name, Some(leases), move |stop| {
                    let courier = DeliveryWorker::new(postbox(), channel.clone());
                    async move { courier.run(&stop).await }
                })
            }),
            (Destination::Chat(_), None) => {}
        }
    }
    for buttons in Buttons::for_channels(
        &config.channels(),
        http,
        &publisher.store,
        Arc::new(desk.clone()),
    )
    .into_iter()
    .map(Arc::new)
    {
        delivery.keep(&buttons.name(), Some(leases), move || {
            let buttons = buttons.clone();
            async move { buttons.run().await }
        });
    }
    delivery.keep("the watch", Some(leases), shared.task(watch::watch));
    // With no lease, since leases are in the store too.
    for channel in config.channels() {
        delivery.spawn(watch::watch_store(
            shared.clone(),
            channel.connect(http, console),
        ));
    }
}
