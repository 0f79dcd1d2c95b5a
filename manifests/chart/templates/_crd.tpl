{{/*
Fails if the cluster's CRD would prune a field of a policy, given as {root, name, spec}. Helm never updates a CRD, and
pruning widens a policy: without `holds` it is `spec: {}`, which mirrors everything.
With no cluster to ask, or no CRD in it yet, there is nothing to compare.
*/}}
{{- define "event-mirror.refuseOlderCrd" }}
{{- $ours := .root.Files.Get "crds/eventmirrorpolicies.yaml" | fromYaml }}
{{- $theirs := lookup $ours.apiVersion $ours.kind "" $ours.metadata.name }}
{{- $version := first $ours.spec.versions }}
{{- range dig "spec" "versions" list $theirs }}
{{- if eq .name $version.name }}
{{- $walk := dict "path" "spec" "value" $.spec "ours" $version.schema.openAPIV3Schema.properties.spec "theirs" .schema.openAPIV3Schema.properties.spec }}
{{- with include "event-mirror.prunedFields" $walk | trim }}
{{- $fields := splitList " " . | uniq | join " and " }}
{{- fail (printf "The cluster's CRD is older than this chart. It would drop %s from the policy %q, which could then mirror more than it should. Run this with the chart's path for CHART, then try again:\n\n  %s\n" $fields $.name (include "event-mirror.updateCrd" .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The paths of the fields in `value` that the schema `ours` has and `theirs` lacks, each followed by a space. */}}
{{- define "event-mirror.prunedFields" }}
{{- if and (kindIs "slice" .value) .ours.items .theirs.items }}
{{- range .value }}
{{- include "event-mirror.prunedFields" (dict "path" (print $.path "[]") "value" . "ours" $.ours.items "theirs" $.theirs.items) }}
{{- end }}
{{- else if kindIs "map" .value }}
{{- range $key, $value := .value }}
{{- $path := print $.path "." $key }}
{{- $ours := dig "properties" $key nil $.ours }}
{{- $theirs := dig "properties" $key nil $.theirs }}
{{- if and $ours $theirs }}
{{- include "event-mirror.prunedFields" (dict "path" $path "value" $value "ours" $ours "theirs" $theirs) }}
{{- else if and $ours (not (kindIs "invalid" $value)) }}
{{- print $path " " }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "event-mirror.specSchema" }}
{{- $crd := .Files.Get "crds/eventmirrorpolicies.yaml" | fromYaml }}
{{- toJson (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec }}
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
