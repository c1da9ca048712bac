# A replica that loses a lease can keep its last gauges, so those count only where `lease_held` is 1.
groups:
  - name: pipeline
    rules:
      - alert: SourceStale
        # The second half finds a source that hangs without failing. Only these three are read every few seconds.
        expr: |
          max by (source) (slabscout_source_up) == 0
          or time() - max by (source) (
            slabscout_source_last_success_timestamp_seconds{source=~"solana|grailswap|grailswap_wallet"}
          ) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No replica is reading {{ $labels.source }}"
          runbook: docs/monitoring.md#sourcestale

      - alert: PartDown
        expr: min by (part) (slabscout_part_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Part {{ $labels.part }} is down"
          runbook: docs/monitoring.md#partdown

      - alert: LagGrowing
        expr: |
          sum(slabscout_consumer_lag) > 1000
          and sum(slabscout_consumer_lag) >= sum(slabscout_consumer_lag offset 2m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The rules are not catching up with the log
          runbook: docs/monitoring.md#laggrowing

      - alert: ChannelFailing
        expr: max by (channel) (slabscout_channel_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Channel {{ $labels.channel }} is not delivering"
          runbook: docs/monitoring.md#channelfailing

      - alert: RecordsParked
        expr: max(slabscout_inventory{item="parked"} and on (instance) slabscout_lease_held{work="upkeep"} == 1) > 0
        labels: { severity: warning }
        annotations:
          summary: "Records that could not be read: {{ $value }}"
          runbook: docs/monitoring.md#recordsparked

      # The other rules fall silent when nothing reports their metrics.
      - alert: WorkUnattended
        expr: |
          (
            label_replace(vector(1), "work", "the sources", "", "")
            or label_replace(vector(1), "work", "upkeep", "", "")
            or label_replace(vector(1), "work", "the trader", "", "")
          ) unless on (work) slabscout_lease_held == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica runs {{ $labels.work }}"
          runbook: docs/monitoring.md#workunattended

  - name: trading
    rules:
      - alert: TradeUnknown
        expr: |
          max(slabscout_trades_open{state="unknown"} and on (instance) slabscout_lease_held{work="the trader"} == 1) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A trade was sent, and may or may not have landed
          runbook: docs/monitoring.md#tradeunknown

      - alert: CapNearlySpent
        expr: |
          max by (cap) (
            slabscout_cap_used_usdc / (slabscout_cap_limit_usdc > 0)
            and on (instance) slabscout_lease_held{work="the trader"} == 1
          ) >= 0.9
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.cap }} cap is used"
          runbook: docs/monitoring.md#capnearlyspent

      - alert: MandateExpiring
        expr: |
          max(
            slabscout_mandate_expiry_timestamp_seconds > 0
            and on (instance) slabscout_lease_held{work="the trader"} == 1
          ) - time() < 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: The signer's mandate ends within a day, or has ended
          runbook: docs/monitoring.md#mandateexpiring
