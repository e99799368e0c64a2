---
argument_specs:
  main:
    short_description: Find the cables between Sparks, and address each rail with netplan
    description:
      - Finds which port is cabled to which. A cable carries two network links, called rails. The role gives each rail a
        subnet of its own, and tests it with a jumbo ping and a TCP connection.
      - Rails that already work are used as they are. If the run does not confirm a change, each node undoes it by
        itself.
    options:
      cx7_netplan_mode:
        description: >-
          C(static) gives each rail a fixed address. C(link_local) gives the first rail a 169.254 address that the
          node picks itself, and leaves the second without one.
        type: str
        choices: [static, link_local]
        default: static
      cx7_netplan_pool:
        description: >-
          The IPv4 network that the rails' subnets are taken from. C(auto) searches the private ranges from
          192.168.100.0 on. Networks that any node already routes are passed over.
        type: str
        default: auto
      cx7_netplan_addresses:
        description: >-
          This node's addresses with their prefix length, one for each rail, the lowest port's rails first.
          Set it on every node or on none.
        type: list
        elements: str
        default: []
      cx7_netplan_mtu:
        description: The MTU of each rail. Lower it for a switch that carries no jumbo frames.
        type: int
        default: 9000
      cx7_netplan_existing:
        description: >-
          What to do where something else has set up the rails. C(adopt) uses that set-up as it is.
          C(replace) backs it up and puts this role's in its place.
        type: str
        choices: [adopt, replace]
        default: adopt
      cx7_netplan_revert_after:
        description: >-
          Seconds after which a node undoes a network change that the run has not confirmed.
        type: int
        default: 120
