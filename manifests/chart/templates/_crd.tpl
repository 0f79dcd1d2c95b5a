{{- define "event-mirror.crd" }}
{{- .Files.Get "crds/eventmirrorpolicies.yaml" | fromYaml | toJson }}
{{- end }}

{{- define "event-mirror.specSchema" }}
{{- toJson (first (include "event-mirror.crd" . | fromJson).spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- end }}

{{/*
How the cluster's CRD differs from the chart's, as JSON: {differs, lacks, adds}, the last two as lists of paths.
With no cluster to ask, as under `helm template`, or no CRD in it yet, there is no difference.
*/}}
{{- define "event-mirror.crdDifference" }}
{{- $ours := include "event-mirror.crd" . | fromJson }}
{{- $difference := dict }}
{{- with lookup $ours.apiVersion $ours.kind "" $ours.metadata.name }}
{{- $ourPaths := include "event-mirror.crdPaths" $ours | splitList " " }}
{{- $theirPaths := include "event-mirror.crdPaths" . | splitList " " }}
{{- $difference = dict "differs" (ne (toJson .spec.versions) (toJson $ours.spec.versions)) "lacks" $ourPaths "adds" $theirPaths }}
{{- range $theirPaths }}{{ $_ := set $difference "lacks" (without $difference.lacks .) }}{{ end }}
{{- range $ourPaths }}{{ $_ := set $difference "adds" (without $difference.adds .) }}{{ end }}
{{- end }}
{{- toJson $difference }}
{{- end }}

{{/* Not empty if the hook will update the CRD. The hook never removes a field, because stored policies may use it. */}}
{{- define "event-mirror.updatesCrd" }}
{{- if and (dig "update" true (.Values.crd | default dict)) (dig "create" true (.Values.rbac | default dict)) }}
{{- $difference := include "event-mirror.crdDifference" . | fromJson }}
{{- if and $difference.differs (not $difference.adds) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The fields that the cluster's CRD will still lack when the policies are applied, with spaces between. */}}
{{- define "event-mirror.prunedFields" }}
{{- if not (include "event-mirror.updatesCrd" .) }}
{{- (include "event-mirror.crdDifference" . | fromJson).lacks | join " " }}
{{- end }}
{{- end }}

{{/* A CRD's versions, fields and enumerated values, each followed by a space. */}}
{{- define "event-mirror.crdPaths" }}
{{- range .spec.versions }}
{{- print .name " " }}
{{- range $key, $schema := .schema.openAPIV3Schema.properties }}
{{- include "event-mirror.schemaPaths" (dict "path" $key "schema" $schema) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "event-mirror.schemaPaths" }}
{{- print .path " " }}
{{- range .schema.enum }}{{ print $.path "=" . " " }}{{ end }}
{{- with .schema.items }}{{ include "event-mirror.schemaPaths" (dict "path" (print $.path "[]") "schema" .) }}{{ end }}
{{- range $key, $schema := .schema.properties }}
{{- include "event-mirror.schemaPaths" (dict "path" (print $.path "." $key) "schema" $schema) }}
{{- end }}
{{- end }}

{{/* The fields of `schema` that `value` sets to other than their defaults, each followed by a space. */}}
{{- define "event-mirror.fieldsSet" }}
{{- if and (kindIs "slice" .value) .schema.items }}
{{- range .value }}
{{- include "event-mirror.fieldsSet" (dict "path" (print $.path "[]") "value" . "schema" $.schema.items) }}
{{- end }}
{{- else if and (kindIs "map" .value) .schema.properties }}
{{- range $key, $value := .value }}
{{- $schema := get $.schema.properties $key }}
{{- if and $schema (not (kindIs "invalid" $value)) }}
{{- $path := print $.path "." $key }}
{{- /* The API server fills in an object that has a default, so only its own fields can show that one was pruned. */}}
{{- if not (and (hasKey $schema "default") (or $schema.properties (eq (toJson $value) (toJson $schema.default)))) }}
{{- print $path " " }}
{{- end }}
{{- include "event-mirror.fieldsSet" (dict "path" $path "value" $value "schema" $schema) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Fails on a field of `value` that `schema` lacks, or a map where it has none. The API server may drop a misspelt dryRun
or namespaceSelector with only a warning, and a pilot would then write to every namespace.
*/}}
{{- define "event-mirror.refuseUnknownFields" }}
{{- if and (kindIs "slice" .value) .schema.items }}
{{- range $index, $item := .value }}
{{- include "event-mirror.refuseUnknownFields" (dict "path" (printf "%s[%d]" $.path $index) "value" $item "schema" $.schema.items) }}
{{- end }}
{{- else if and (kindIs "map" .value) (ne .schema.type "object") }}
{{- fail (printf "%s must be of type %s, and is a map." .path .schema.type) }}
{{- else if and (kindIs "map" .value) .schema.properties }}
{{- range $key, $value := .value }}
{{- if not (hasKey $.schema.properties $key) }}
{{- fail (printf "%s: there is no field %q. Choose from: %s" $.path $key (keys $.schema.properties | sortAlpha | join ", ")) }}
{{- end }}
{{- include "event-mirror.refuseUnknownFields" (dict "path" (print $.path "." $key) "value" $value "schema" (get $.schema.properties $key)) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "event-mirror.updateCrd" -}}
helm show crds CHART | kubectl apply --server-side --force-conflicts --field-manager=helm -f -
{{- end }}
