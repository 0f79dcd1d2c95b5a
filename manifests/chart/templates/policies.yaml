{{- /* The files are read as data and never templated, so their own {{message}} reaches the cluster as written. */}}
{{- $custom := .Values.policies.custom | default dict }}
{{- range $name := .Values.policies.readyMade }}
{{- $file := $.Files.Get (printf "files/policies/%s.yaml" $name) }}
{{- if not $file }}
{{- $known := list }}
{{- range $path, $_ := $.Files.Glob "files/policies/*.yaml" }}
{{- $known = append $known (base $path | trimSuffix ".yaml") }}
{{- end }}
{{- fail (printf "policies.readyMade: there is no policy %q. Choose from: %s" $name (join ", " $known)) }}
{{- end }}
{{- if hasKey $custom $name }}
{{- fail (printf "%q is in both policies.readyMade and policies.custom. Take it out of one." $name) }}
{{- end }}
{{- $spec := (fromYaml $file).spec }}
{{- range $unguarded := include "event-mirror.unguardedComponents" $ | splitList " " | compact }}
{{- if has $unguarded (dig "source" "components" list $spec) }}
{{- $_ := set $spec.source "components" (without $spec.source.components $unguarded) }}
{{- /* An empty list would admit every sender. */}}
{{- if not $spec.source.components }}
{{- fail (printf "The policy %q hears only %s, which the forgery guard does not cover. Add it to forgeryGuard.trusted, or take the policy out." $name $unguarded) }}
{{- end }}
{{- end }}
{{- end }}
{{- include "event-mirror.refuseOlderCrd" (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- range $name, $spec := $custom }}
{{- include "event-mirror.refuseOlderCrd" (dict "root" $ "name" $name "spec" $spec) }}
---
apiVersion: eventmirror.dev/v1alpha1
kind: EventMirrorPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "event-mirror.labels" $ | nindent 4 }}
  {{- if $.Values.policies.keepCustom }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
