# Generated from src/api/policy-schema.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: eventmirrorpolicies.eventmirror.dev
spec:
  group: eventmirror.dev
  scope: Cluster
  names:
    kind: EventMirrorPolicy
    listKind: EventMirrorPolicyList
    plural: eventmirrorpolicies
    singular: eventmirrorpolicy
    shortNames:
      - emp
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Last mirror
          type: date
          jsonPath: .status.lastMirrorTime
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          title: Schema size 121
          description: An EventMirrorPolicy copies Events about Nodes and other cluster-scoped objects onto the namespaced objects
            that they concern, where those objects' tenants can see them.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              properties:
                suspend:
                  default: false
                  description: Stop mirroring. Mirrors already written stay until they expire.
                  type: boolean
                dryRun:
                  default: false
                  description: Log and count what would be written, but write nothing.
                  type: boolean
                source:
                  description: Which Events to read. An Event must match every field.
                  default: {}
                  type: object
                  properties:
                    namespaces:
                      default:
                        - default
                        - kube-system
                      description: The namespaces to read Events from. Each costs one watch.
                      minItems: 1
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                            message: must be a namespace's name; there is no wildcard
                    kinds:
                      default: []
                      description: The kinds that the Event may be about. An empty list means any cluster-scoped kind, and in the namespace
                        default any kind but Pod.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 317
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[A-Za-z][-A-Za-z0-9]*([.][a-z0-9][-a-z0-9]*)*$')
                            message: must be a kind such as Pod or Deployment.apps
                    reasons:
                      default: []
                      description: The reasons to accept, exactly as written. An empty list accepts all.
                      maxItems: 128
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 128
                    components:
                      default: []
                      description: The senders to accept, by source.component or reportingComponent. An empty list accepts all.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    types:
                      default: []
                      description: The types to accept. An empty list accepts all.
                      maxItems: 2
                      type: array
                      items:
                        type: string
                        enum:
                          - Normal
                          - Warning
                    maxAge:
                      default: 1h
                      description: An Event last seen longer ago than this is not mirrored.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                        - rule: self.matches(r'[1-9]')
                          message: must be longer than zero
                    when:
                      description: A CEL expression that must be true as well, such as !event.message.contains('failed'). The variable event
                        is the core/v1 Event, in which a missing string reads as empty. Regular expressions are RE2, and
                        Kubernetes' own CEL libraries are not available.
                      type: string
                      minLength: 1
                      maxLength: 1024
                find:
                  description: How to find the objects that an Event concerns. The results are added together.
                  default: {}
                  type: object
                  properties:
                    related:
                      default: true
                      description: Follow the Event's related field when it names a namespaced object.
                      type: boolean
                    presets:
                      default:
                        - karpenter
                        - cluster-autoscaler
                        - kubectl-drain
                        - generic
                      description: Built-in parsers that find objects in the Event's message. generic finds a kind followed by namespace/name,
                        as in pod shop/api-1; each of the others knows the messages of one tool. An empty list turns
                        them off.
                      maxItems: 16
                      type: array
                      items:
                        type: string
                        enum:
                          - karpenter
                          - cluster-autoscaler
                          - kubectl-drain
                          - generic
                    patterns:
                      default: []
                      description: Your own patterns for finding objects in the text.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            default: Pod
                            description: The kind of object that the pattern finds. List it in target.kinds too.
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z][-A-Za-z0-9]*([.][a-z0-9][-a-z0-9]*)*$')
                                message: must be a kind such as Pod or Deployment.apps
                          regex:
                            type: string
                            maxLength: 1024
                            x-kubernetes-validations:
                              - rule: self.matches(r'[(][?]P?<name>')
                                message: must have a group called name, as in (?P<name>[a-z0-9.-]+)
                            description: An RE2 expression with groups called name and namespace. Each match is one target. If it has no namespace
                              group, the name is looked up among the pods on the Event's node.
                        required:
                          - regex
                    podsOnNode:
                      description: Mirror onto every pod on the Event's node, except finished, DaemonSet and static pods. It requires
                        source.reasons or source.when. An Event whose text names an object is skipped, unless
                        mirror.message leaves out {{message}}.
                      type: object
                      properties:
                        annotations:
                          description: Only pods that have all of these annotations, and are not terminating.
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 1024
                          maxProperties: 64
                        resources:
                          description: Only pods that request one of these resources, such as nvidia.com/gpu. A * at the end stands for any
                            ending, as in nvidia.com/mig-*. An empty list accepts all.
                          maxItems: 64
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 317
                    subjectRefs:
                      description: Fields of the object that the Event is about, such as spec.claimRef, that refer to a target. If the object
                        lacks a field, up to four of its controlling owners are tried. It requires source.kinds, and
                        permission to get those kinds and their owners.
                      maxItems: 8
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[-\w]+([.][-\w]+)*$')
                            message: must be a dotted path such as spec.claimRef
                holds:
                  description: Write Events on the pods and PodDisruptionBudgets that hold a node, that is, block its removal. Such a
                    policy reads no Events, and may not set source, find, mirror.reason, mirror.type or
                    mirror.repeatEvery.
                  type: object
                  properties:
                    states:
                      default:
                        - Draining
                        - Drifted
                        - Cordoned
                        - Expiring
                      description: The node states in which the pods and PDBs that block a node's removal get an Event. A node is
                        Underutilized if its autoscaler would remove it but for them. That state needs permission to
                        read NodePools.
                      minItems: 1
                      maxItems: 5
                      type: array
                      items:
                        type: string
                        enum:
                          - Draining
                          - Drifted
                          - Cordoned
                          - Expiring
                          - Underutilized
                    allNodes:
                      description: If true, also check nodes that are not due for removal, and write a WouldHoldNode Event on what would block
                        them.
                      type: boolean
                    drainer:
                      description: Apply this tool's drain rules, instead of plain eviction, to nodes that are cordoned or not due for
                        removal. With cluster-autoscaler, its rules also decide which nodes outside Karpenter are
                        Underutilized.
                      type: string
                      enum:
                        - kubectl-drain
                        - cluster-autoscaler
                    nodeSelector:
                      default: {}
                      description: Only nodes that have these labels.
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must all be present, with these values.
                          type: object
                          additionalProperties:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxLength: 63
                          maxProperties: 64
                        matchExpressions:
                          description: Requirements that must all be met.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?[/])?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                    message: must be a label key
                                description: The label to test.
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                maxLength: 12
                                description: The test.
                              values:
                                description: The values for In and NotIn.
                                maxItems: 256
                                type: array
                                items:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                    after:
                      default: 5m
                      description: A pod or PDB gets its first Event once it has held a node for this long, or this long before a forced
                        deletion.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                    expiringWithin:
                      default: 24h
                      description: A node is Expiring once its NodeClaim's expireAfter is less than this away.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                    underutilizedAfter:
                      description: Takes the place of after for a node that is Underutilized. If it is not set, 1h applies.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                    remindEvery:
                      default: 30m
                      description: How often the Event of an ongoing hold is refreshed. Keep it below the API server's Event TTL, by default
                        1h.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                        - rule: self.matches(r'[1-9]')
                          message: must be longer than zero
                  nullable: true
                target:
                  description: Which of the objects found get a mirror.
                  default: {}
                  type: object
                  properties:
                    kinds:
                      default:
                        - Pod
                        - PodDisruptionBudget
                      description: "Namespaced kinds to mirror onto, written as for kubectl: Pod, Service, Deployment.apps."
                      minItems: 1
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 317
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[A-Za-z][-A-Za-z0-9]*([.][a-z0-9][-a-z0-9]*)*$')
                            message: must be a kind such as Pod or Deployment.apps
                          - rule: "!self.lowerAscii().matches(r'^(secrets?|events?|ev)([.]v[0-9]+((alpha|beta)[0-9]+)?)?([.]events[.]k8s[.]io)?$')"
                            message: cannot be Secret, which event-mirror never reads, or Event
                    namespaceSelector:
                      default: {}
                      description: Only targets whose namespace has these labels.
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must all be present, with these values.
                          type: object
                          additionalProperties:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxLength: 63
                          maxProperties: 64
                        matchExpressions:
                          description: Requirements that must all be met.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?[/])?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                    message: must be a label key
                                description: The label to test.
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                maxLength: 12
                                description: The test.
                              values:
                                description: The values for In and NotIn.
                                maxItems: 256
                                type: array
                                items:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                    selector:
                      default: {}
                      description: Only targets that have these labels.
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must all be present, with these values.
                          type: object
                          additionalProperties:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxLength: 63
                          maxProperties: 64
                        matchExpressions:
                          description: Requirements that must all be met.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                x-kubernetes-validations:
                                  - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?[/])?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                    message: must be a label key
                                description: The label to test.
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                maxLength: 12
                                description: The test.
                              values:
                                description: The values for In and NotIn.
                                maxItems: 256
                                type: array
                                items:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                    owner:
                      default: None
                      description: With Top, the Event is also written on the target's highest controlling owner, such as a pod's Deployment.
                        With Only, it is written on that owner instead of the target.
                      type: string
                      enum:
                        - None
                        - Top
                        - Only
                mirror:
                  description: What the mirror says, and how often it is written.
                  default: {}
                  type: object
                  properties:
                    type:
                      description: The mirror's type, if it should differ from the source's.
                      type: string
                      enum:
                        - Normal
                        - Warning
                    reason:
                      description: The mirror's reason, if it should differ from the source's.
                      type: string
                      maxLength: 128
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[A-Za-z][-A-Za-z0-9_.]*$')
                          message: must be one word, such as BlockingNode
                    message:
                      default: "{{message}}"
                      description: The mirror's text. {{message}} is the part of the source's text that concerns the target. You can also use
                        {{reason}}, {{target.kind}}, {{target.namespace}} and {{target.name}}.
                      type: string
                      minLength: 1
                      maxLength: 1024
                      x-kubernetes-validations:
                        - rule: size(self.findAll('[{][{]')) == size(self.findAll(r'[{][{]
                            *(message|reason|target[.]kind|target[.]namespace|target[.]name) *[}][}]'))
                          message: may use only {{message}}, {{reason}}, {{target.kind}}, {{target.namespace}} and {{target.name}}
                    minInterval:
                      default: 1m
                      description: After 5 quick writes, a mirror is updated at most once in this interval. 0s sets no limit.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                    repeatEvery:
                      description: A source that repeats a mirror's words updates it only once in this interval. New words are written at
                        once. Keep it below the API server's Event TTL, by default 1h.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')
                          message: must be a duration such as 90s, 15m or 1h30m
                        - rule: self.matches(r'[1-9]')
                          message: must be longer than zero
              x-kubernetes-validations:
                - rule: "!has(self.find) || !has(self.find.podsOnNode) || size(self.source.reasons) > 0 || has(self.source.when)"
                  message: find.podsOnNode needs source.reasons or source.when, or every Event about a node would go to all of its pods
                - rule: "!has(self.find) || !has(self.find.subjectRefs) || size(self.find.subjectRefs) == 0 || size(self.source.kinds) >
                    0"
                  message: find.subjectRefs needs source.kinds, to say which kinds of object to read
                - rule: '!has(self.holds) || (self.source.namespaces == ["default","kube-system"] && size(self.source.kinds) == 0 &&
                    size(self.source.reasons) == 0 && size(self.source.components) == 0 && size(self.source.types) == 0
                    && self.source.maxAge == "1h" && !has(self.source.when))'
                  message: a policy with holds reads nodes and no Events, so leave source out
                - rule: '!has(self.holds) || (self.find.related == true && self.find.presets ==
                    ["karpenter","cluster-autoscaler","kubectl-drain","generic"] && size(self.find.patterns) == 0 &&
                    !has(self.find.podsOnNode) && !has(self.find.subjectRefs))'
                  message: a policy with holds reads nodes and no Events, so leave find out
                - rule: "!has(self.holds) || !(has(self.mirror.reason) || has(self.mirror.type))"
                  message: a policy with holds has its own reasons and types, so leave mirror.reason and mirror.type out
                - rule: "!has(self.holds) || !has(self.mirror.repeatEvery)"
                  message: a policy with holds repeats its Events by holds.remindEvery, so leave mirror.repeatEvery out
              description: Selects Events (source), finds the objects that they concern (find), filters those objects (target), and
                writes a copy of the Event on each (mirror). Every field is optional.
              default: {}
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation that the operator last read.
                  type: integer
                  format: int64
                conditions:
                  description: The Ready condition.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: Ready is the only type.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the policy works as written.
                      reason:
                        type: string
                        description: Active, DryRun or Suspended when true; NotSynced, InvalidSpec, UnknownKind, Forbidden or OutdatedCRD if
                          not.
                      message:
                        type: string
                        description: When false, the field that is wrong or lost, or the RBAC rule that is missing.
                      observedGeneration:
                        description: The generation that this condition is about.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the condition's status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                lastMirrorTime:
                  description: When the policy last wrote a mirror, up to 10 seconds behind.
                  type: string
                  format: date-time
                seenFields:
                  description: Deprecated. Earlier releases wrote this field, and the operator now ignores it.
                  type: array
                  items:
                    type: object
                    properties:
                      field:
                        type: string
                        description: The field's path.
                      generation:
                        type: integer
                        description: The last generation that had it.
                        format: int64
                    required:
                      - field
                      - generation
              description: The policy's state as observed by the operator. Counts are in the operator's metrics.
