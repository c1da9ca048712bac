// Grafana's types as a dashboard file holds them. The schema leaves a panel's options and queries open, so this closes them.
import type { Dashboard, DataQuery, FieldConfig, FieldConfigSource, Panel } from '@grafana/schema';
import type * as Stat from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import type * as Table from '@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen';
import type * as Series from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

/** JSON has an enum's values, and not its members. */
type Plain<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Plain<T[Key]> } : T;

// The package has no types for these two data sources.
type PromQuery = DataQuery & { expr: string; legendFormat: string; instant: boolean; range: boolean; format?: 'table' };
type SqlQuery = DataQuery & { rawSql: string; rawQuery: true; editorMode: 'code'; format: 'table' };

type PanelOf<Type, Options, Custom> = Omit<Panel, 'type' | 'options' | 'targets' | 'fieldConfig'> & {
  type: Type;
  options: Partial<Options>;
  targets: PromQuery[] | SqlQuery[];
  fieldConfig: Omit<FieldConfigSource, 'defaults'> & { defaults: Omit<FieldConfig, 'custom'> & { custom?: Custom } };
};

type KnownPanel =
  | PanelOf<'stat', Stat.Options, never>
  | PanelOf<'table', Table.Options, never>
  | PanelOf<'timeseries', Series.Options, Series.FieldConfig>;

type Checked = Plain<Omit<Dashboard, 'panels'> & { panels: KnownPanel[] }>;
