# Cases for `promtool test rules`. Instance a is active, and b is a standby.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a source fails in the active replica
    interval: 1m
    input_series:
      - { series: 'slabscout_source_up{instance="a", source="collectorcrypt"}', values: 1x9 0x10 }
      - { series: 'slabscout_source_up{instance="b", source="collectorcrypt"}', values: 0x20 }
    alert_rule_test:
      - { alertname: SourceStale, eval_time: 9m }
      - { alertname: SourceStale, eval_time: 14m }
      - alertname: SourceStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, source: collectorcrypt }
            exp_annotations:
              summary: "No replica is reading collectorcrypt"
              runbook: docs/monitoring.md#sourcestale

  - name: a fast source hangs, and a slow one only rests
    interval: 1m
    input_series:
      - { series: 'slabscout_source_up{instance="a", source="solana"}', values: 1x30 }
      - { series: 'slabscout_source_last_success_timestamp_seconds{instance="a", source="solana"}', values: 0+60x10 600x20 }
      - { series: 'slabscout_source_last_success_timestamp_seconds{instance="b", source="solana"}', values: 0x30 }
      - { series: 'slabscout_source_last_success_timestamp_seconds{instance="a", source="grailswap_matches"}', values: 0x30 }
    alert_rule_test:
      - { alertname: SourceStale, eval_time: 15m }
      - alertname: SourceStale
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, source: solana }
            exp_annotations:
              summary: "No replica is reading solana"
              runbook: docs/monitoring.md#sourcestale

  - name: lag grows over two replicas, then drains
    interval: 1m
    input_series:
      - { series: 'slabscout_consumer_lag{instance="a"}', values: 0+80x12 950-10x12 }
      - { series: 'slabscout_consumer_lag{instance="b"}', values: 0+80x12 950-10x12 }
    alert_rule_test:
      - { alertname: LagGrowing, eval_time: 6m }
      - alertname: LagGrowing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "The rules are not catching up with the log"
              runbook: docs/monitoring.md#laggrowing
      - { alertname: LagGrowing, eval_time: 22m }

  - name: one replica loses the store for a while
    interval: 1m
    input_series:
      - { series: 'slabscout_part_up{instance="a", part="store"}', values: 1x9 0x4 1x5 }
      - { series: 'slabscout_part_up{instance="b", part="store"}', values: 1x20 }
    alert_rule_test:
      - { alertname: PartDown, eval_time: 10m }
      - alertname: PartDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, part: store }
            exp_annotations:
              summary: "Part store is down"
              runbook: docs/monitoring.md#partdown
      - { alertname: PartDown, eval_time: 15m }

  - name: a channel fails and recovers
    interval: 1m
    input_series:
      - { series: 'slabscout_channel_up{instance="a", channel="team"}', values: 1x9 0x9 1x5 }
      - { series: 'slabscout_channel_up{instance="b", channel="team"}', values: 0x25 }
    alert_rule_test:
      - { alertname: ChannelFailing, eval_time: 9m }
      - { alertname: ChannelFailing, eval_time: 14m }
      - alertname: ChannelFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, channel: team }
            exp_annotations:
              summary: "Channel team is not delivering"
              runbook: docs/monitoring.md#channelfailing
      - { alertname: ChannelFailing, eval_time: 20m }

  - name: records are parked, and a former holder's count is ignored
    interval: 1m
    input_series:
      - { series: 'slabscout_lease_held{instance="a", work="upkeep"}', values: 1x30 }
      - { series: 'slabscout_lease_held{instance="b", work="upkeep"}', values: 0x30 }
      - { series: 'slabscout_inventory{instance="a", item="parked"}', values: 0x4 2x4 }
      - { series: 'slabscout_inventory{instance="b", item="parked"}', values: 7x9 }
    alert_rule_test:
      - { alertname: RecordsParked, eval_time: 4m }
      - alertname: RecordsParked
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Records that could not be read: 2"
              runbook: docs/monitoring.md#recordsparked

  - name: one lease has no holder, and one role is gone
    interval: 1m
    input_series:
      - { series: 'slabscout_lease_held{instance="a", work="upkeep"}', values: 1x30 }
      - { series: 'slabscout_lease_held{instance="b", work="upkeep"}', values: 0x30 }
      - { series: 'slabscout_lease_held{instance="a", work="the sources"}', values: 1x4 0x9 }
      - { series: 'slabscout_lease_held{instance="a", work="the trader"}', values: 1 1 1 1 1 stale }
    alert_rule_test:
      - { alertname: WorkUnattended, eval_time: 4m }
      - { alertname: WorkUnattended, eval_time: 6m }
      - alertname: WorkUnattended
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, work: the sources }
            exp_annotations:
              summary: "No replica runs the sources"
              runbook: docs/monitoring.md#workunattended
          - exp_labels: { severity: critical, work: the trader }
            exp_annotations:
              summary: "No replica runs the trader"
              runbook: docs/monitoring.md#workunattended

  - name: a trade is unknown for a moment, and another stays so
    interval: 1m
    input_series:
      - { series: 'slabscout_lease_held{instance="a", work="the trader"}', values: 1x30 }
      - { series: 'slabscout_lease_held{instance="b", work="the trader"}', values: 0x30 }
      - { series: 'slabscout_trades_open{instance="a", state="unknown"}', values: 0 1 1 0 0 1x5 }
      - { series: 'slabscout_trades_open{instance="b", state="unknown"}', values: 1x10 }
      - { series: 'slabscout_trades_open{instance="a", state="proposed"}', values: 3x10 }
    alert_rule_test:
      - { alertname: TradeUnknown, eval_time: 2m }
      - { alertname: TradeUnknown, eval_time: 4m }
      - alertname: TradeUnknown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "A trade was sent, and may or may not have landed"
              runbook: docs/monitoring.md#tradeunknown

  - name: one cap fills, and the other is unknown
    interval: 1m
    input_series:
      - { series: 'slabscout_lease_held{instance="a", work="the trader"}', values: 1x30 }
      - { series: 'slabscout_lease_held{instance="b", work="the trader"}', values: 0x30 }
      - { series: 'slabscout_cap_used_usdc{instance="a", cap="mandate"}', values: 89 90 }
      - { series: 'slabscout_cap_limit_usdc{instance="a", cap="mandate"}', values: 100 100 }
      - { series: 'slabscout_cap_used_usdc{instance="b", cap="mandate"}', values: 99 99 }
      - { series: 'slabscout_cap_limit_usdc{instance="b", cap="mandate"}', values: 100 100 }
      - { series: 'slabscout_cap_used_usdc{instance="a", cap="grailswap"}', values: 5 5 }
      - { series: 'slabscout_cap_limit_usdc{instance="a", cap="grailswap"}', values: 0 0 }
    alert_rule_test:
      - { alertname: CapNearlySpent, eval_time: 0m }
      - alertname: CapNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, cap: mandate }
            exp_annotations:
              summary: "90% of the mandate cap is used"
              runbook: docs/monitoring.md#capnearlyspent

  - name: no mandate, then one that nears its end, is renewed, and has ended
    interval: 1m
    input_series:
      - { series: 'slabscout_lease_held{instance="a", work="the trader"}', values: 1x30 }
      - { series: 'slabscout_lease_held{instance="b", work="the trader"}', values: 0x30 }
      - { series: 'slabscout_mandate_expiry_timestamp_seconds{instance="a"}', values: 0 86700x8 999999 60 }
      - { series: 'slabscout_mandate_expiry_timestamp_seconds{instance="b"}', values: 1x11 }
    alert_rule_test:
      - { alertname: MandateExpiring, eval_time: 0m }
      - { alertname: MandateExpiring, eval_time: 5m }
      - alertname: MandateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "The signer's mandate ends within a day, or has ended"
              runbook: docs/monitoring.md#mandateexpiring
      - { alertname: MandateExpiring, eval_time: 10m }
      - alertname: MandateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "The signer's mandate ends within a day, or has ended"
              runbook: docs/monitoring.md#mandateexpiring
