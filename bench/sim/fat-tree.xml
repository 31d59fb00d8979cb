<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 8 pods of 8 switches of 16 hosts, at full bisection. A message crosses 2, 4 or 6 links. -->
<platform version="4.1">
  <cluster id="fat-tree" prefix="host" suffix="" radical="0-1023" speed="1Gf"
           bw="100Gbps" lat="300ns" sharing_policy="SPLITDUPLEX"
           loopback_bw="160Gbps" loopback_lat="0ns"
           topology="FAT_TREE" topo_parameters="3;16,8,8;1,16,8;1,1,1"/>
</platform>
