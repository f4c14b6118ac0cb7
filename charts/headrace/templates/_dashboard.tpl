{{- define "headrace.query" -}}
{{ replace "$APP" `namespace="$namespace", app="$app"` . | replace "$FLEET" `namespace=~"$namespace"` | toJson }}
{{- end }}

{{/* Turns an outline from monitoring/ into Grafana's model. A row's panels share its width. */}}
{{- define "headrace.dashboard" -}}
uid: {{ .uid }}
title: {{ .title }}
tags: [headrace]
schemaVersion: 39
refresh: 30s
graphTooltip: 1
time: {from: now-1h, to: now}
links:
  - {title: Headrace, type: dashboards, tags: [headrace], keepTime: true, includeVars: false, asDropdown: false, targetBlank: false, icon: dashboard, tooltip: ""}
annotations:
  list:
    {{- range .annotations }}
    - name: {{ .name }}
      enable: true
      iconColor: {{ .color }}
      datasource: {type: prometheus, uid: "${datasource}"}
      step: 30s
      titleFormat: {{ toJson .title }}
      expr: {{ include "headrace.query" .query }}
    {{- end }}
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
    {{- range .variables }}
    - name: {{ .name }}
      type: query
      datasource: {type: prometheus, uid: "${datasource}"}
      query: {{ toJson .query }}
      refresh: 2
      sort: 1
      {{- if .all }}
      multi: true
      includeAll: true
      allValue: ".+"
      current: {text: All, value: $__all}
      {{- end }}
    {{- end }}
panels:
  {{- $y := 0 }}
  {{- $id := 0 }}
  {{- range $row := .rows }}
  {{- with .title }}
  {{- $id = add1 $id }}
  - {id: {{ $id }}, type: row, title: {{ toJson . }}, gridPos: {"x": 0, "y": {{ $y }}, "w": 24, "h": 1}}
  {{- $y = add1 $y }}
  {{- end }}
  {{- $type := .type | default "timeseries" }}
  {{- $width := div 24 (len .panels) }}
  {{- $height := eq $type "stat" | ternary 4 8 }}
  {{- range $place, $panel := .panels }}
  {{- $id = add1 $id }}
  - id: {{ $id }}
    type: {{ $type }}
    title: {{ toJson .title }}
    description: {{ .description | default "" | toJson }}
    gridPos: {"x": {{ mul $place $width }}, "y": {{ $y }}, "w": {{ $width }}, "h": {{ $height }}}
    datasource: {type: prometheus, uid: "${datasource}"}
    {{- if eq $type "stat" }}
    options:
      colorMode: {{ .warnFrom | empty | ternary "none" "value" }}
      reduceOptions: {calcs: [last]}
      textMode: {{ .showsLegend | empty | ternary "auto" "name" }}
      graphMode: none
      justifyMode: auto
      orientation: auto
      wideLayout: true
      showPercentChange: false
      percentChangeColorMode: standard
    {{- else }}
    options: {tooltip: {mode: multi, sort: desc}, legend: {showLegend: true, placement: bottom, displayMode: list, calcs: []}}
    {{- end }}
    fieldConfig:
      overrides: []
      defaults:
        unit: {{ .unit | default "short" }}
        noValue: {{ .noValue | default "No data" }}
        {{- if eq $type "timeseries" }}
        custom: {fillOpacity: 10, showPoints: never, axisSoftMin: 0}
        {{- end }}
        {{- with .warnFrom }}
        thresholds: {mode: absolute, steps: [{color: green, value: null}, {color: red, value: {{ . }}}]}
        {{- end }}
        {{- if .linksToApp }}
        links:
          - title: Open the app
            url: /d/headrace-app?var-namespace=${__field.labels.namespace}&var-app=${__field.labels.app}&${datasource:queryparam}&${__url_time_range}
        {{- end }}
    targets:
      {{- range $number, $legend := keys .queries | sortAlpha }}
      - refId: {{ substr $number (add1 $number | int) "ABCDEFGH" }}
        instant: {{ eq $type "stat" }}
        legendFormat: {{ toJson $legend }}
        expr: {{ include "headrace.query" (get $panel.queries $legend) }}
      {{- end }}
  {{- end }}
  {{- $y = add $y $height }}
  {{- end }}
{{- end }}
